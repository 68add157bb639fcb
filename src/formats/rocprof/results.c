// Reads the results JSON of rocprofv3 and rocprofiler-compute.
#include "formats/json_source.h"
#include "formats/rocprof/gpu_file.h"

#define ROOT_KEY "rocprofiler-sdk-tool"

enum {
    AGENT_IS_GPU = 2,
};

// One thread's share of the file, until its turn comes.
struct part {
    atom host, executable, command;
    int64_t pid;
    bool has_metadata, has_others;
    ARRAY(struct gpu_agent) agents;
    ARRAY(struct gpu_object) objects;
    ARRAY(struct gpu_kernel) kernels;
    ARRAY(struct gpu_dispatch) dispatches;
    ARRAY(struct gpu_sample) samples;
    atom_list texts, sources;
};

struct reading {
    struct gpu_file *file;
    bool has_others;
};

static void part_deinit(void *work)
{
    struct part *part = work;
    array_deinit(&part->agents);
    array_deinit(&part->objects);
    array_deinit(&part->kernels);
    array_deinit(&part->dispatches);
    array_deinit(&part->samples);
    array_deinit(&part->texts);
    array_deinit(&part->sources);
}

static int64_t amount_at(const struct json *object, const char *key)
{
    return gpu_amount(json_text(json_get(object, key)));
}

static atom unless_empty(const struct json *value)
{
    return json_text(value).size ? json_atom(value) : 0;
}

static void decode_metadata(struct part *part, const struct json *metadata)
{
    int64_t pid = amount_at(metadata, "pid");
    part->has_others |= part->has_metadata && part->pid != pid;
    part->has_metadata = true;
    part->pid = pid;
    part->host = unless_empty(json_get(json_get(metadata, "node"), "hostname"));
    const struct json *words = json_get(metadata, "command");
    part->executable = unless_empty(json_first(words));
    SCOPED(text_deinit) struct text command = {0};
    JSON_EACH(word, words)
        text_printf(&command, command.count ? " %s" : "%s", atom_slice(json_atom(word)).data);
    part->command = command.count ? atom_of(text_slice(&command)) : 0;
}

static struct gpu_kernel kernel_of(const struct json *entry)
{
    struct slice symbol = atom_slice(json_atom(json_get(entry, "kernel_name")));
    if (symbol.size > 3 && slice_is(slice_from(symbol, symbol.size - 3), ".kd"))
        symbol.size -= 3;
    atom plain = symbol.size ? atom_of(symbol) : 0;
    return (struct gpu_kernel){amount_at(entry, "kernel_id"), amount_at(entry, "code_object_id"),
                               plain,
                               unless_empty(json_get(entry, "formatted_kernel_name")) ?: plain};
}

// Lists are padded with entries whose id is 0, so that position equals id.
static void decode_tables(struct part *part, const struct json *process)
{
    const struct json *agents = json_get(process, "agents"),
                      *strings = json_get(process, "strings");
    JSON_EACH(entry, agents) {
        struct gpu_agent agent = {amount_at(json_get(entry, "id"), "handle"),
                                  amount_at(entry, "wave_front_size"),
                                  max_i64(amount_at(entry, "max_waves_per_cu"), 0)};
        if (amount_at(entry, "type") == AGENT_IS_GPU && agent.wave_size > 0)
            ARRAY_PUSH(&part->agents, agent);
    }
    const struct json *objects = json_get(process, "code_objects");
    JSON_EACH(entry, objects)
        if (amount_at(entry, "code_object_id") > 0)
            ARRAY_PUSH(&part->objects, (struct gpu_object){amount_at(entry, "code_object_id"),
                                                           amount_at(entry, "load_base"),
                                                           amount_at(entry, "load_size")});
    const struct json *kernels = json_get(process, "kernel_symbols");
    JSON_EACH(entry, kernels)
        if (amount_at(entry, "kernel_id") > 0)
            ARRAY_PUSH(&part->kernels, kernel_of(entry));
    const struct json *texts = json_get(strings, "pc_sample_instructions");
    JSON_EACH(text, texts)
        ARRAY_PUSH(&part->texts, unless_empty(text));
    const struct json *sources = json_get(strings, "pc_sample_comments");
    JSON_EACH(text, sources)
        ARRAY_PUSH(&part->sources, unless_empty(text));
}

static bool decode_dispatch(struct part *part, const struct json *entry)
{
    const struct json *info = json_get(entry, "dispatch_info");
    struct gpu_dispatch dispatch = {amount_at(info, "dispatch_id"),
                                    amount_at(info, "kernel_id"),
                                    amount_at(json_get(info, "agent_id"), "handle"),
                                    amount_at(entry, "thread_id"),
                                    amount_at(entry, "start_timestamp"),
                                    amount_at(entry, "end_timestamp")};
    if (dispatch.key != UNKNOWN)
        ARRAY_PUSH(&part->dispatches, dispatch);
    return dispatch.key != UNKNOWN;
}

static bool decode_sample(struct part *part, const struct json *entry)
{
    const struct json *record = json_get(entry, "record"), *pc = json_get(record, "pc");
    struct gpu_sample_text text = {
        json_text(json_get(record, "timestamp")),
        json_text(json_get(record, "exec_mask")),
        json_text(json_get(record, "dispatch_id")),
        json_text(json_get(record, "wave_issued")),
        json_text(json_get(record, "inst_type")),
        json_text(json_get(json_get(record, "snapshot"), "stall_reason")),
        json_text(json_get(record, "wave_cnt")),
    };
    struct gpu_sample sample;
    if (!gpu_sample_parse(&text, &sample))
        return false;
    sample.site.object = amount_at(pc, "code_object_id");
    if (sample.site.object) {
        sample.site.offset = amount_at(pc, "code_object_offset");
        sample.site.text_index = amount_at(entry, "inst_index");
    }
    if (sample.site.object == UNKNOWN || sample.site.offset == UNKNOWN)
        return false;
    ARRAY_PUSH(&part->samples, sample);
    return true;
}

static void decode(const struct source *source, void *work, const struct json_batch *batch,
                   const struct json *root)
{
    struct part *part = work;
    const struct json *all = json_get(root, ROOT_KEY), *process = json_first(all);
    part->has_others |= process && json_next(all, process);
    if (json_get(process, "metadata"))
        decode_metadata(part, json_get(process, "metadata"));
    decode_tables(part, process);
    const struct json *records = json_get(process, "buffer_records");
    JSON_EACH(list, records) {
        bool dispatches = slice_is(json_key(list), "kernel_dispatch");
        if (!dispatches && !slice_is(json_key(list), "pc_sample_host_trap") &&
            !slice_is(json_key(list), "pc_sample_stochastic"))
            continue;
        JSON_EACH(entry, list) // What was no valid JSON is null, and has been counted.
            if (entry->type != JSON_NULL &&
                !(dispatches ? decode_dispatch(part, entry) : decode_sample(part, entry)))
                source_loss(source, LOSS_DAMAGE,
                            "a sample or dispatch with a missing or impossible field was skipped",
                            "byte", json_batch_position(batch));
    }
}

static void settle(void *state, void *work)
{
    struct reading *reading = state;
    struct gpu_file *file = reading->file;
    struct part *part = work;
    reading->has_others |= part->has_others;
    if (part->has_metadata) {
        reading->has_others |= file->pid != UNKNOWN && file->pid != part->pid;
        file->pid = part->pid;
        file->host = part->host;
        file->executable = part->executable;
        file->command = part->command;
    }
    ARRAY_EACH(agent, &part->agents)
        ARRAY_PUSH(&file->agents, *agent);
    ARRAY_EACH(object, &part->objects)
        *MAP_GET(&file->objects, &object->key) = *object;
    ARRAY_EACH(kernel, &part->kernels)
        *MAP_GET(&file->kernels, &kernel->key) = *kernel;
    ARRAY_EACH(dispatch, &part->dispatches)
        *MAP_GET(&file->dispatches, &dispatch->key) = *dispatch;
    ARRAY_EACH(text, &part->texts)
        ARRAY_PUSH(&file->texts, *text);
    ARRAY_EACH(text, &part->sources)
        ARRAY_PUSH(&file->sources, *text);
    ARRAY_EACH(sample, &part->samples)
        gpu_file_add_sample(file, sample);
    part->agents.count = part->objects.count = part->kernels.count = part->dispatches.count = 0;
    part->texts.count = part->sources.count = part->samples.count = 0;
    part->has_metadata = false;
}

static struct error *results_read(struct source *source)
{
    struct slice head;
    TRY(stream_peek(source->stream, SNIFF_BYTES, &head));
    if (gpu_settings_sniff(head))
        return gpu_settings_read(source);
    static const char *const arrays[] = {
        ROOT_KEY ".agents",           ROOT_KEY ".counters",
        ROOT_KEY ".strings.*",        ROOT_KEY ".code_objects",
        ROOT_KEY ".kernel_symbols",   ROOT_KEY ".host_functions",
        ROOT_KEY ".summary",          ROOT_KEY ".callback_records.*",
        ROOT_KEY ".buffer_records.*", NULL,
    };
    static const struct json_reader reader = {arrays, sizeof(struct part), decode, settle,
                                              part_deinit};
    struct reading reading = {gpu_file_create(source, GPU_RESULTS)};
    TRY(read_json(source, &reader, &reading));
    if (reading.has_others)
        return error_new("it holds the results of several processes, whose ids would be mixed up; "
                         "give each its own file");
    ARRAY_EACH(dispatch, &reading.file->dispatches) {
        const struct gpu_kernel *kernel = MAP_FIND(&reading.file->kernels, &dispatch->kernel_id);
        dispatch->kernel = kernel ? kernel->name : 0;
    }
    return NULL;
}

static bool results_sniff(struct slice head)
{
    return json_head_has(head, ROOT_KEY, &(struct slice){0}) || gpu_settings_sniff(head);
}

const struct format rocprof_format = {"rocprof", "rocprofiler results", "ps_file_results.json",
                                      results_sniff, results_read};
