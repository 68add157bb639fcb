// Holds each process against the kernel's account of it. CPU time that no sample has found becomes
// a sample whose one frame says why, so that shares are of the true total.
#include "record/digest/digest.h"

#include "base/text/units.h"
#include "record/digest/stolen.h"

#define TICK_NS (10 * MILLISECOND) // The longest that a timer's sample can be late.

enum {
    TOLERANCE_PCT = 2, // Of the total. Less than this is left unplaced.
    TOLERANCE_PERIODS = 3,
};

static int64_t missing_ns(const struct cpu_tally *cpu)
{
    return kernel_ns(cpu) - cpu->sampled_ns - cpu->unplaced_ns;
}

static int64_t tolerated_ns(const struct cpu_tally *cpu)
{
    return (kernel_ns(cpu) - cpu->marked_ns) / 100 * TOLERANCE_PCT;
}

static void write_unplaced(struct digest *digest, const struct digested_process *process, pid_t tid,
                           const char *why, int64_t time_ns, int64_t at_ns)
{
    if (time_ns <= 0)
        return;
    digest->uncounted_ns += time_ns;
    frame_id frame =
        frame_of(&(struct frame){.function = atom_of_string(why), .flags = FRAME_UNPLACED});
    struct sample sample = {.key = {.metric = metric_atom(METRIC_CPU_CLOCK),
                                    .unit = metric_unit(METRIC_CPU_CLOCK),
                                    .process = process->facts.id,
                                    .thread = tasks_thread_name(&digest->tasks, tid),
                                    .stack = stack_push(0, frame),
                                    .tid = tid},
                            .at_ns = at_ns,
                            .count = digest->uncounted_ns / digest->sampling.period_ns,
                            .value = time_ns,
                            .preferred = true};
    digest->uncounted_ns %= digest->sampling.period_ns;
    digest->writer.sink.samples(&digest->writer.sink, &sample, 1);
}

// Gives each thread what the scheduler has counted beyond its samples, and returns the rest.
static int64_t place_in_threads(struct digest *digest, const struct digested_process *process,
                                int64_t time_ns, int64_t at_ns)
{
    ARRAY_EACH(thread, &digest->threads) {
        if (thread->pid != process->key)
            continue;
        int64_t part_ns = min_i64(thread->hidden_ns - thread->placed_ns, time_ns);
        write_unplaced(digest, process, thread->key, HIDDEN_KERNEL_MARK, part_ns, at_ns);
        thread->placed_ns += part_ns;
        time_ns -= part_ns;
    }
    return time_ns;
}

static void place(struct digest *digest, struct digested_process *process, int64_t time_ns,
                  int64_t at_ns)
{
    struct cpu_tally *cpu = &process->cpu;
    if (time_ns <= 0)
        return;
    int64_t brief_ns = min_i64(max_i64(cpu->brief_ns, 0), time_ns);
    bool blind = !digest->sampling.sees_kernel && !cpu->has_timers;
    write_unplaced(digest, process, process->key, "[threads too short to sample]", brief_ns, at_ns);
    int64_t rest_ns = time_ns - brief_ns;
    if (blind)
        rest_ns = place_in_threads(digest, process, rest_ns, at_ns);
    write_unplaced(digest, process, process->key, blind ? HIDDEN_KERNEL_MARK : "[not sampled]",
                   rest_ns, at_ns);
    cpu->brief_ns -= brief_ns;
    cpu->unplaced_ns += time_ns;
}

// All that is told of a thread's end comes within moments. What comes later is of another thread.
static struct sampled_thread *thread_of(struct digest *digest, const struct observation *event)
{
    struct sampled_thread *thread = MAP_GET(&digest->threads, &event->tid);
    if (thread->ended_at_ns && event->at_ns - thread->ended_at_ns > 10 * TICK_NS)
        *thread = (struct sampled_thread){.key = thread->key};
    return thread;
}

int64_t account_for_sample(struct digest *digest, const struct observation *event,
                           const struct sample_event *sample)
{
    struct cpu_tally *cpu = &digest_process(digest, event->pid)->cpu;
    struct sampled_thread *thread = thread_of(digest, event);
    int64_t time_ns = sample->value;
    if (sample->is_kernel_tick) {
        cpu->has_timers = true;
        thread->ticked_ns = add_capped(thread->ticked_ns, time_ns);
        time_ns = max_i64(thread->ticked_ns - thread->sampled_ns, 0);
    }
    thread->sampled_ns = add_capped(thread->sampled_ns, time_ns);
    cpu->sampled_ns = add_capped(cpu->sampled_ns, time_ns);
    return time_ns;
}

int64_t account_unsampled_ns(struct digest *digest, const struct digested_process *process,
                             pid_t tid)
{
    const struct sampled_thread *thread = MAP_FIND(&digest->threads, &tid);
    if (thread && thread->ended_at_ns)
        return max_i64(thread->used_ns - thread->sampled_ns - thread->hidden_ns, 0);
    if (process->cpu.is_final)
        return max_i64(kernel_ns(&process->cpu) - process->cpu.sampled_ns, 0);
    return INT64_MAX;
}

static void take_resident(struct digested_process *process, int64_t now_bytes, int64_t peak_bytes)
{
    struct process_account *account = &process->facts.account;
    struct memory_tally *memory = &process->memory;
    int64_t bytes = max_i64(now_bytes, peak_bytes > memory->earlier_peak_bytes ? peak_bytes : 0);
    memory->recent_peak_bytes = max_i64(memory->recent_peak_bytes, bytes);
    if (bytes)
        account->peak_rss_bytes = max_i64(account->peak_rss_bytes, bytes);
}

static void take_memory(struct digested_process *process, const struct usage_event *usage)
{
    if (usage->moment == USAGE_FIRST) {
        process->memory.earlier_peak_bytes = usage->peak_rss_bytes;
        process->facts.account.older_bytes = usage->anonymous_bytes;
    }
    process->memory.anonymous_bytes = usage->anonymous_bytes ?: process->memory.anonymous_bytes;
    take_resident(process, usage->rss_bytes, usage->peak_rss_bytes);
    if (usage->peak_rss_bytes > 0) {
        process->memory.read_at_cpu_ns = usage->cpu_ns;
        process->memory.is_final |= usage->moment == USAGE_LAST;
    }
}

// While it runs, each of its threads may be on the way to its next sample.
static void take_usage(struct digest *digest, struct digested_process *process,
                       const struct observation *event)
{
    struct usage_event usage;
    EVENT_DETAIL(event, &usage);
    struct cpu_tally *cpu = &process->cpu;
    cpu->read_ns = max_i64(cpu->read_ns, usage.cpu_ns);
    cpu->sampled_by_read_ns = cpu->sampled_ns;
    cpu->is_final |= usage.moment == USAGE_LAST;
    if (usage.moment == USAGE_FIRST) {
        cpu->before_ns = usage.cpu_ns;
        digest->trees_ns -= process->starting ? usage.cpu_ns : 0;
    }
    if (usage.moment == USAGE_FIRST && process->starting)
        digest->fork_peak_bytes = max_i64(digest->fork_peak_bytes, usage.peak_rss_bytes);
    else
        take_memory(process, &usage);
    int64_t due_ns =
        max_i64(usage.threads, 1) * (digest->sampling.period_ns + TICK_NS) + tolerated_ns(cpu);
    if (digest->sampling.period_ns && usage.moment == USAGE_MEANWHILE)
        place(digest, process, missing_ns(cpu) - due_ns, event->at_ns + digest->epoch_ns);
}

static void take_thread_usage(struct digest *digest, struct cpu_tally *cpu,
                              const struct observation *event)
{
    int64_t used_ns;
    EVENT_DETAIL(event, &used_ns);
    struct sampled_thread *thread = thread_of(digest, event);
    cpu->ended_ns = add_capped(cpu->ended_ns, used_ns);
    cpu->is_final |= event->tid == event->pid;
    thread->ended_at_ns = event->at_ns;
    thread->used_ns = add_capped(thread->used_ns, used_ns);
    bool is_brief = thread->used_ns < digest->sampling.period_ns + TICK_NS;
    cpu->brief_ns -= thread->brief_ns;
    thread->brief_ns = is_brief ? thread->used_ns - thread->sampled_ns : 0;
    cpu->brief_ns += thread->brief_ns;
}

static void take_footprint(struct digested_process *process, const struct observation *event)
{
    struct footprint footprint;
    EVENT_DETAIL(event, &footprint);
    struct process_account *account = &process->facts.account;
    take_resident(process, footprint.resident, footprint.peak_resident);
    if (footprint.resident <= process->footprint.resident)
        return;
    process->footprint = footprint;
    account->file_bytes = max_i64(footprint.files, 0);
    account->stack_bytes = max_i64(footprint.stacks, 0);
    account->arena_bytes = max_i64(footprint.arenas, 0);
    account->recorder_bytes = max_i64(footprint.recorder, 0);
}

static void take_missed(struct digest *digest, const struct observation *event)
{
    enum loss_id why;
    EVENT_DETAIL(event, &why);
    struct digested_process *process = digest_process(digest, event->pid);
    struct process_facts *facts = &process->facts;
    if (facts->account.missed && why != LOSS_PROCESS_OUTLIVED)
        return;
    facts->account.missed = facts->account.missed ?: loss_name(why);
    if (event->parts[PART_TEXT].size)
        tasks_process(&digest->tasks, event->pid)->executable = atom_of(event->parts[PART_TEXT]);
    digest_update_process(digest, process, event->at_ns);
    atom name =
        atom_printf("%s (pid %d)", atom_text(facts->executable) ?: "a program", (int)event->pid);
    sink_loss(&digest->writer.sink, &(struct loss){.id = why, .count = 1, .path = name});
}

static void take_tree(struct digest *digest, struct digested_process *process,
                      const struct observation *event)
{
    struct tree_event tree;
    EVENT_DETAIL(event, &tree);
    digest->trees_ns += tree.cpu_ns;
    digest->stolen_ns += tree.stolen_ns;
    digest->trees_peak_bytes = max_i64(digest->trees_peak_bytes, tree.peak_rss_bytes);
    if (process && digest->processes.count == 1 && !process->facts.account.missed) {
        process->facts.account.peak_rss_bytes = tree.peak_rss_bytes;
        process->memory.is_final = true;
    }
}

void digest_account(struct digest *digest, const struct observation *event)
{
    struct digested_process *process = MAP_FIND(&digest->processes, &event->pid);
    if (event->type == EVENT_SAMPLING) {
        EVENT_DETAIL(event, &digest->sampling);
    } else if (event->type == EVENT_TREE_USAGE) {
        take_tree(digest, process, event);
    } else if (event->type == EVENT_MISSED) {
        take_missed(digest, event);
    } else if (process && event->type == EVENT_USAGE) {
        take_usage(digest, process, event);
    } else if (process && event->type == EVENT_THREAD_USAGE) {
        take_thread_usage(digest, &process->cpu, event);
    } else if (process && event->type == EVENT_FOOTPRINT) {
        take_footprint(process, event);
    }
}

void account_set_aside(struct digest *digest, struct digested_process *process)
{
    ARRAY_PUSH(&digest->earlier, (struct digested_process){.key = process->key,
                                                           .facts = process->facts,
                                                           .cpu = process->cpu,
                                                           .memory = process->memory,
                                                           .footprint = process->footprint});
    process->cpu = (struct cpu_tally){0};
    process->memory = (struct memory_tally){0};
    process->footprint = (struct footprint){0};
}

static int64_t end_of(const struct digest *digest, const struct digested_process *process)
{
    int64_t end_ns = process->facts.extent.end_ns;
    return end_ns == NO_TIME ? digest->now_ns + digest->epoch_ns : end_ns;
}

// Older memory is measured as all that was anonymous, so no other part may count that again.
static void put_account(struct digest *digest, const struct digested_process *process,
                        struct process_account account)
{
    if (account.older_bytes != UNKNOWN && account.file_bytes != UNKNOWN) {
        account.file_bytes =
            max_i64(account.file_bytes - max_i64(process->footprint.written, 0), 0);
        account.older_bytes = max_i64(account.older_bytes - account.stack_bytes, 0);
    }
    capture_account(&digest->writer, process->facts.id, &account);
}

static void write_account(struct digest *digest, struct digested_process *process)
{
    struct process_account *account = &process->facts.account;
    account->cpu_ns = process->cpu.is_final ? kernel_ns(&process->cpu) : UNKNOWN;
    account->sampled_ns = digest->sampling.period_ns ? process->cpu.sampled_ns : UNKNOWN;
    put_account(digest, process, *account);
}

void accounts_finish(struct digest *digest)
{
    struct digested_process *root = NULL;
    ARRAY_EACH(process, &digest->processes)
        account_set_aside(digest, process);
    peaks_settle(digest);
    discount_stolen_time(digest);
    int64_t known_ns = 0, lacking_ns = 0;
    ARRAY_EACH(process, &digest->earlier) {
        if (process->cpu.is_final || digest->sampling.period_ns) // Else its row will have no time.
            known_ns += max_i64(kernel_ns(&process->cpu), process->cpu.sampled_ns);
        lacking_ns += max_i64(missing_ns(&process->cpu), 0);
        root = process->key == digest->root ? process : root;
    }
    int64_t children_ns = digest->earlier.count > 1 ? max_i64(digest->trees_ns - known_ns, 0) : 0;
    if (root)
        root->facts.account.children_ns = children_ns;
    int64_t tolerance_ns =
        max_i64(TOLERANCE_PERIODS * digest->sampling.period_ns, known_ns / 100 * TOLERANCE_PCT);
    bool places = digest->sampling.period_ns && lacking_ns + children_ns > tolerance_ns;
    ARRAY_EACH(process, &digest->earlier) {
        if (places)
            place(digest, process, missing_ns(&process->cpu), end_of(digest, process));
        write_account(digest, process);
    }
    if (places && root)
        write_unplaced(digest, root, root->key, "[children, not sampled]", children_ns,
                       end_of(digest, root));
}

// The tolerance starts anew, or after some days it would hide anything.
void accounts_mark(struct digest *digest, account_marks *marks_out)
{
    ARRAY_EACH(process, &digest->processes) {
        struct cpu_tally *cpu = &process->cpu;
        struct process_account *account = &process->facts.account;
        *MAP_GET(marks_out, &process->facts.id) =
            (struct account_mark){.key = process->facts.id,
                                  .cpu_ns = kernel_ns(cpu),
                                  .sampled_ns = cpu->sampled_by_read_ns,
                                  .anonymous_bytes = process->memory.anonymous_bytes,
                                  .peak_rss_bytes = process->memory.recent_peak_bytes};
        int64_t lacking_ns = kernel_ns(cpu) - cpu->sampled_by_read_ns - cpu->unplaced_ns;
        cpu->unplaced_ns += min_i64(max_i64(lacking_ns, 0), tolerated_ns(cpu));
        cpu->marked_ns = kernel_ns(cpu);
        process->memory.recent_peak_bytes = 0;
        process->memory.earlier_peak_bytes =
            max_i64(process->memory.earlier_peak_bytes, account->peak_rss_bytes);
    }
}

static struct process_account account_in_window(const struct digest *digest,
                                                const struct digested_process *process,
                                                const struct segment *segments, size_t count)
{
    const struct cpu_tally *cpu = &process->cpu;
    struct process_account account = process->facts.account;
    const struct account_mark *first = MAP_FIND(&segments->marks, &process->facts.id);
    account.cpu_ns = kernel_ns(cpu) - (first ? first->cpu_ns : 0);
    account.sampled_ns = cpu->is_final ? cpu->sampled_ns : cpu->sampled_by_read_ns;
    account.sampled_ns -= first ? first->sampled_ns : 0;
    if (!digest->sampling.period_ns)
        account.sampled_ns = UNKNOWN;
    if (!first)
        return account;
    account.older_bytes = first->anonymous_bytes;
    account.peak_rss_bytes = process->memory.recent_peak_bytes;
    for (size_t i = 1; i < count; i++) {
        const struct account_mark *mark = MAP_FIND(&segments[i].marks, &process->facts.id);
        if (mark)
            account.peak_rss_bytes = max_i64(account.peak_rss_bytes, mark->peak_rss_bytes);
    }
    return account;
}

static void write_window(struct digest *digest, const struct digested_process *process,
                         bool runs_on, const struct segment *segments, size_t count)
{
    struct process_facts facts = process->facts;
    int64_t now_ns = digest->now_ns + digest->epoch_ns;
    facts.extent.start_ns = max_i64(facts.extent.start_ns, segments->start_ns + digest->epoch_ns);
    facts.extent.end_ns = runs_on ? now_ns : end_of(digest, process);
    if (facts.extent.end_ns < facts.extent.start_ns && process->cpu.is_final)
        return;
    if (process->facts.extent.start_ns == NO_TIME) // No event has told of its start.
        facts.extent.start_ns = facts.extent.end_ns;
    sink_process(&digest->writer.sink, &facts);
    put_account(digest, process, account_in_window(digest, process, segments, count));
}

void accounts_write_window(struct digest *digest, const struct segment *segments, size_t count)
{
    ARRAY_EACH(process, &digest->earlier)
        write_window(digest, process, false, segments, count);
    ARRAY_EACH(process, &digest->processes)
        write_window(digest, process, !task_has_ended(process->key), segments, count);
}
