#include "record/digest.h"

#include "base/clock.h"
#include "formats/module_losses.h"
#include "record/preloading.h"
#include "record/registers.h"
#include "record/signals.h"

#include <errno.h>

#define FLUSH_NS (250 * MILLISECOND) // What a killed recorder loses, with two rounds.

static struct sink *sink_of(struct digest *digest)
{
    return &digest->writer.sink;
}

struct digested_process *digest_process(struct digest *digest, pid_t pid)
{
    bool added;
    struct digested_process *process = MAP_PUT(&digest->processes, &pid, &added);
    if (added) {
        process->facts = process_facts_of((struct process_key){0, 0, pid});
        process->facts.rank = digest->rank;
        pthread_mutex_lock(&digest->family.lock);
        ARRAY_PUSH(&digest->family.pids, pid);
        pthread_mutex_unlock(&digest->family.lock);
    }
    return process;
}

// Writes the process's facts anew, as of an event at `at_ns`.
static void update_process(struct digest *digest, struct digested_process *process, int64_t at_ns)
{
    const struct task_process *task = tasks_process(&digest->tasks, process->key);
    struct process_facts *facts = &process->facts;
    facts->executable = task->executable ?: facts->executable;
    facts->parent_pid = task->parent_pid > 0 ? task->parent_pid : UNKNOWN;
    facts->last_ns = max_i64(facts->last_ns, at_ns + digest->epoch_ns);
    facts->first_ns = facts->first_ns == NO_TIME ? facts->last_ns : facts->first_ns;
    sink_of(digest)->process(sink_of(digest), facts);
}

static void inherit(struct digest *digest, const struct perf_record *fork)
{
    const struct digested_process *parent = MAP_FIND(&digest->processes, &fork->parent.pid);
    struct open_files *files = parent && parent->files ? open_files_create(parent->files) : NULL;
    struct digested_process *child = digest_process(digest, fork->pid);
    open_files_release(child->files);
    child->files = files;
}

// A time in the future is a file server's clock.
void digest_check_mapping(const struct digest *digest, int64_t mapped_ns,
                          struct perf_mapping *mapping)
{
    struct stat status;
    if (build_id_is_known(&mapping->identity.id) ||
        stat(atom_text(atom_of(mapping->path)), &status) != 0)
        return;
    int64_t written_ns = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    if (written_ns > mapped_ns + digest->epoch_ns && written_ns <= clock_ns(CLOCK_REALTIME))
        mapping->identity.id = build_id_of(slice_of("rewritten"));
}

static void digest_task(struct digest *digest, const struct event *event)
{
    struct perf_record record;
    EVENT_DETAIL(event, &record);
    if (record.type == PERF_RECORD_COMM)
        record.name = event->parts[PART_TEXT];
    else if (record.type == PERF_RECORD_MMAP)
        record.mapping.path = event->parts[PART_TEXT];
    else if (record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT)
        return;
    if (record.type == PERF_RECORD_MMAP)
        digest_check_mapping(digest, event->at_ns, &record.mapping);
    atom executable = tasks_process(&digest->tasks, record.pid)->executable;
    tasks_apply(&digest->tasks, &record);
    bool forked = record.type == PERF_RECORD_FORK && record.pid != record.parent.pid;
    if (forked)
        inherit(digest, &record);
    if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_COMM)
        sink_of(digest)->thread(
            sink_of(digest), &(struct thread_name){{0, 0, record.pid},
                                                   record.tid,
                                                   tasks_thread_name(&digest->tasks, record.tid)});
    if (forked || record.type == PERF_RECORD_EXIT ||
        tasks_process(&digest->tasks, record.pid)->executable != executable)
        update_process(digest, digest_process(digest, record.pid), event->at_ns);
}

static void digest_root(struct digest *digest, const struct event *event)
{
    struct root_event root;
    EVENT_DETAIL(event, &root);
    struct digested_process *process = digest_process(digest, event->pid);
    process->facts.command = root.command;
    process->starting = root.launched;
    update_process(digest, process, event->at_ns);
}

static void digest_status(struct digest *digest, const struct event *event)
{
    struct digested_process *process = digest_process(digest, event->pid);
    int64_t status;
    EVENT_DETAIL(event, &status);
    process->facts.exit_status = max_i64(process->facts.exit_status, status);
    update_process(digest, process, event->at_ns);
    if (status == UNKNOWN)
        digest_end_absences(digest, event->at_ns);
}

static void digest_counter(struct digest *digest, const struct event *event)
{
    struct counter_event counter;
    EVENT_DETAIL(event, &counter);
    sink_of(digest)->counter(sink_of(digest),
                             &(struct counter){.name = counter.name,
                                               .at_ns = event->at_ns + digest->epoch_ns,
                                               .value = counter.value});
}

static void digest_loss(struct digest *digest, const struct event *event)
{
    struct loss loss;
    EVENT_DETAIL(event, &loss);
    sink_of(digest)->loss(sink_of(digest), &loss);
}

stack_id digest_stack(struct digest *digest, const struct event *event)
{
    static const struct perf_event layout = {.attr.sample_regs_user = REGISTER_MASK};
    const struct slice *parts = event->parts;
    struct perf_record record = {
        .misc = PERF_RECORD_MISC_USER,
        .sample = {.event = &layout,
                   .chain = parts[PART_KERNEL_CHAIN],
                   .registers = parts[PART_REGISTERS],
                   .stack = parts[PART_STACK],
                   .abi = PERF_SAMPLE_REGS_ABI_64},
    };
    if (parts[PART_REGISTERS].size) // It names the function, should there be no stack to unwind.
        memcpy(&record.sample.ip, parts[PART_REGISTERS].data + PROGRAM_COUNTER * sizeof(uint64_t),
               sizeof(uint64_t));
    int64_t cut_count = digest->chains.cut_count;
    stack_id native =
        chains_stack(&digest->chains, &digest->tasks.kernel,
                     tasks_process(&digest->tasks, event->pid), &record, THIS_MACHINE);
    return python_merge(&digest->python, native, digest->chains.cut_count > cut_count,
                        parts[PART_PYTHON]);
}

static void digest_event(void *digest, struct slice bytes)
{
    static void (*const digesters[])(struct digest *, const struct event *) = {
        [EVENT_TASK] = digest_task,
        [EVENT_ROOT] = digest_root,
        [EVENT_DESCRIPTOR] = digest_descriptor,
        [EVENT_STATUS] = digest_status,
        [EVENT_SAMPLE] = digest_sample,
        [EVENT_LEAVES_CPU] = digest_switch,
        [EVENT_PREEMPTED] = digest_switch,
        [EVENT_WOKEN] = digest_wakeup,
        [EVENT_RETURNS] = digest_switch,
        [EVENT_BLOCKED] = digest_blocked,
        [EVENT_SYSCALL] = digest_syscall,
        [EVENT_COUNTER] = digest_counter,
        [EVENT_LOSS] = digest_loss,
    };
    struct event event;
    event_take(&bytes, &event);
    (event.type >= EVENT_HEAP ? digest_heap : digesters[event.type])(digest, &event);
}

static void *digest_rounds(void *argument)
{
    struct digest *digest = argument;
    struct record_queue *queue = &digest->queue;
    for (int64_t flushed_ns = monotonic_ns(); inbox_take(&digest->inbox, queue_round(queue));) {
        // Once the capture cannot be written, events are only taken, so that nobody waits.
        for (struct slice rest = text_slice(queue_round(queue));
             rest.size && !digest->writer.error;) {
            struct event event;
            struct slice bytes = event_take(&rest, &event);
            queue_mark(queue, (uint64_t)event.at_ns, bytes);
        }
        queue_end_round(queue, digest_event, digest);
        if (monotonic_ns() - flushed_ns >= FLUSH_NS) {
            capture_flush(&digest->writer);
            modules_refresh_jit_maps(&digest->tasks.modules);
            flushed_ns = monotonic_ns();
        }
    }
    queue_end_round(queue, digest_event, digest);
    return NULL;
}

void digest_init(struct digest *digest, int64_t rank, const struct syscall_table *syscalls)
{
    *digest = (struct digest){INBOX_INIT,
                              {PTHREAD_MUTEX_INITIALIZER},
                              .syscalls = syscalls,
                              .rank = rank,
                              .epoch_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns()};
    elf_files_may_change = true;
    tasks_apply(&digest->tasks,
                &(struct perf_record){PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
                                      .mapping.path = slice_of("[kernel.kallsyms]")});
}

void digest_deinit(struct digest *digest)
{
    ARRAY_EACH(process, &digest->processes) {
        open_files_release(process->files);
        space_deinit(&process->heap_space);
    }
    python_merger_deinit(&digest->python);
    map_deinit(&digest->processes);
    map_deinit(&digest->absences);
    map_deinit(&digest->roots);
    chains_deinit(&digest->chains);
    tasks_deinit(&digest->tasks);
    queue_deinit(&digest->queue);
    text_deinit(&digest->scratch);
    text_deinit(&digest->inbox.events);
    array_deinit(&digest->family.pids);
}

struct error *digest_start(struct digest *digest, const char *path, const struct run *run,
                           bool with_heap)
{
    TRY(capture_writer_init(&digest->writer, path, with_heap));
    digest->library = with_heap ? preloaded_library() : 0;
    sink_of(digest)->run(sink_of(digest), run);
    capture_flush(&digest->writer);
    errno = start_quiet_thread(&digest->thread, digest_rounds, digest);
    if (!errno)
        return NULL;
    struct error *error = error_errno("cannot start a thread");
    return error_first(error, capture_writer_finish(&digest->writer));
}

struct error *digest_finish(struct digest *digest)
{
    inbox_close(&digest->inbox);
    pthread_join(digest->thread, NULL);
    report_module_problems(&digest->tasks.modules, sink_of(digest), 0);
    if (digest->chains.cut_count)
        sink_of(digest)->loss(
            sink_of(digest),
            &(struct loss){LOSS_WARNING,
                           "a stack was deeper than its copy, so its outer callers are missing",
                           digest->chains.cut_count});
    return capture_writer_finish(&digest->writer);
}
