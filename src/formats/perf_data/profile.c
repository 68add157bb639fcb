#include "formats/perf_data/profile.h"

#include "formats/module_losses.h"

enum {
    MAX_ROUND_BYTES = 256 << 20, // Bounds memory where nothing marks the rounds.
    MAX_NAME_BYTES = 15,         // Of a thread.
};

void perf_profile_deinit(struct perf_profile *profile)
{
    array_deinit(&profile->command);
    perf_events_deinit(&profile->events);
    tasks_deinit(&profile->tasks);
    queue_deinit(&profile->queue);
    chains_deinit(&profile->chains);
    cpu_code_deinit(&profile->code);
}

static int64_t capped(uint64_t amount)
{
    return amount > INT64_MAX ? INT64_MAX : (int64_t)amount;
}

static void push_sample(struct perf_profile *profile, struct sample sample, struct module *module,
                        const struct perf_event *event, uint64_t period)
{
    sample.key.metric = event->metric;
    sample.key.unit = event->unit;
    sample.value = capped(period);
    struct sink *sink = source_sink(profile->source);
    sink->samples(sink, &sample, 1);
    cpu_code_add(&profile->code, profile->source, &sample, module);
    profile->sample_count++;
}

static void add_sample(struct perf_profile *profile, const struct perf_record *record)
{
    struct tasks *tasks = &profile->tasks;
    struct task_process *process = tasks_process(tasks, record->pid);
    process->sampled = true;
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
        space_deinit(&process->before_exec);
    struct sample sample = {
        .key = {.host = tasks->modules.provenance.host,
                .thread = tasks_thread_name(tasks, record->tid),
                .pid = max_i64(record->pid, UNKNOWN),
                .tid = max_i64(record->tid, UNKNOWN)},
        .at_ns = record->time_ns ? (int64_t)record->time_ns : NO_TIME,
        .count = 1,
    };
    unsigned needs = profile->source->needs;
    if ((needs & (NEED_CODE | NEED_SAMPLES)) != NEED_CODE || !record->sample.ip)
        sample.key.stack =
            chains_stack(&profile->chains, &tasks->kernel, process, record, profile->machine);
    struct code code = {0};
    if (needs & NEED_CODE)
        code = chains_running(&profile->chains, &tasks->kernel, process, record);
    sample.instruction = (struct instruction){code.module ? code.module->key.path : 0, code.offset};
    struct slice counters = record->sample.counters;
    if (!counters.size)
        push_sample(profile, sample, code.module, record->sample.event, record->sample.period);
    // Each member of a group gets what it has counted since the leader's last sample.
    for (uint64_t id, value; perf_sample_next_counter(&record->sample, &counters, &id, &value);) {
        struct perf_event_id *counter = MAP_FIND(&profile->events.ids, &id);
        if (!counter)
            continue;
        if (value > counter->last_value)
            push_sample(profile, sample, code.module, &profile->events.list.items[counter->event],
                        value - counter->last_value);
        counter->last_value = value;
    }
}

static void handle_record(struct perf_profile *profile, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        add_sample(profile, record);
    else if (record->type == PERF_RECORD_LOST)
        profile->lost_records = add_capped(profile->lost_records, capped(record->lost));
    else if (record->type == PERF_RECORD_LOST_SAMPLES)
        profile->lost_samples = add_capped(profile->lost_samples, capped(record->lost));
    else if (record->type == PERF_RECORD_THROTTLE)
        profile->throttle_count++;
    else
        tasks_apply(&profile->tasks, record);
}

static bool decode(const struct perf_profile *profile, struct slice bytes,
                   struct perf_record *record)
{
    return profile->events.list.count && perf_record_decode(&profile->events, bytes, record) &&
           record->time_ns <= MAX_TIME_NS;
}

static void handle_bytes(void *profile, struct slice bytes)
{
    struct perf_record record;
    if (decode(profile, bytes, &record))
        handle_record(profile, &record);
}

bool perf_profile_add(struct perf_profile *profile, struct slice bytes)
{
    struct perf_record record;
    if (!decode(profile, bytes, &record))
        return false;
    if (record.time_ns)
        queue_add(&profile->queue, record.time_ns, bytes);
    else
        handle_record(profile, &record);
    if (queue_round(&profile->queue)->count > MAX_ROUND_BYTES)
        perf_profile_end_round(profile);
    return true;
}

void perf_profile_end_round(struct perf_profile *profile)
{
    queue_end_round(&profile->queue, handle_bytes, profile);
}

// The recorder's words from the program on: after `--`, or else from the first that names it.
static atom command_of(const struct perf_profile *profile, atom program)
{
    size_t count = profile->command.count, first = count;
    for (size_t i = 1; program && i < count; i++) {
        const char *word = atom_text(profile->command.items[i]), *slash = strrchr(word, '/');
        if (strcmp(word, "--") == 0 && first == count) {
            first = i + 1;
            break;
        }
        bool is_output = slice_is(atom_slice(profile->command.items[i - 1]), "-o");
        if (first == count && !is_output &&
            strncmp(slash ? slash + 1 : word, atom_text(program), MAX_NAME_BYTES) == 0)
            first = i;
    }
    SCOPED(text_deinit) struct text text = {0};
    for (size_t i = first; i < count; i++)
        text_printf(&text, i > first ? " %s" : "%s", atom_text(profile->command.items[i]));
    return text.count ? atom_of(text_slice(&text)) : 0;
}

static void report_processes(const struct perf_profile *profile)
{
    struct sink *sink = source_sink(profile->source);
    atom host = profile->tasks.modules.provenance.host;
    ARRAY_EACH(process, &profile->tasks.processes) {
        if (process->key < 0 || (!process->sampled && !process->executed))
            continue;
        struct process_facts facts = process_facts_of((struct process_key){host, 0, process->key});
        facts.parent_pid = process->parent_pid > 0 ? process->parent_pid : UNKNOWN;
        facts.executable = process->executable;
        facts.command = command_of(profile, process->started_as);
        sink->process(sink, &facts);
    }
}

static void warn(const struct perf_profile *profile, const char *reason, int64_t count,
                 const char *place)
{
    struct sink *sink = source_sink(profile->source);
    if (count)
        sink->loss(sink,
                   &(struct loss){LOSS_WARNING, reason, count, {profile->source->order, 0}, place});
}

void perf_profile_finish(struct perf_profile *profile)
{
    perf_profile_end_round(profile);
    perf_profile_end_round(profile);
    report_processes(profile);
    cpu_code_finish(&profile->code, profile->source);
    report_module_problems(&profile->tasks.modules, source_sink(profile->source),
                           profile->source->order);
    const char *path = profile->source->path;
    warn(profile,
         "samples were lost while recording; record at a lower rate (-F) or with more buffer (-m)",
         max_i64(profile->lost_records, profile->lost_samples), path);
    warn(profile,
         "the kernel paused sampling because it was too costly; record at a lower rate (-F)",
         profile->throttle_count, path);
    warn(profile,
         "a stack was deeper than its copy, so its outer callers are missing; record with a larger "
         "SIZE in --call-graph dwarf,SIZE",
         profile->chains.cut_count, path);
}
