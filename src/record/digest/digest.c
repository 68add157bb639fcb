#include "record/digest/digest.h"

#include "base/system/clock.h"
#include "formats/module_losses.h"
#include "record/session/preloading.h"
#include "record/session/signals.h"
#include "symbols/process/process_memory.h"
#include "symbols/unwind/registers.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define FLUSH_NS (250 * MILLISECOND) // What a killed recorder loses, with two rounds.

static struct sink *sink_of(struct digest *digest)
{
    return &digest->writer.sink;
}

// A process starts with the first event that tells of it.
static void start_process(const struct digest *digest, struct digested_process *process)
{
    process->facts = process_facts_of(process_of(
        (struct process_key){.pid = process->key, .start_ns = digest->now_ns + digest->epoch_ns}));
    process->facts.rank = digest->rank;
}

struct digested_process *digest_process(struct digest *digest, pid_t pid)
{
    bool added;
    struct digested_process *process = MAP_PUT(&digest->processes, &pid, &added);
    if (added) {
        start_process(digest, process);
        pthread_mutex_lock(&digest->family.lock);
        ARRAY_PUSH(&digest->family.pids, pid);
        digest->family.additions++;
        pthread_mutex_unlock(&digest->family.lock);
    }
    return process;
}

const struct process_facts *digest_main_process(const struct digest *digest)
{
    ARRAY_EACH(process, &digest->processes)
        if (!process_is_wrapper(&process->facts))
            return &process->facts;
    return &digest->processes.items[0].facts;
}

void digest_update_process(struct digest *digest, struct digested_process *process, int64_t at_ns)
{
    const struct task_process *task = tasks_process(&digest->tasks, process->key);
    struct process_facts *facts = &process->facts;
    facts->executable = task->executable ?: facts->executable;
    facts->parent_pid = task->parent_pid > 0 ? task->parent_pid : UNKNOWN;
    span_join(&facts->extent, (struct span){at_ns + digest->epoch_ns, at_ns + digest->epoch_ns});
    sink_process(sink_of(digest), facts);
}

static void inherit(struct digest *digest, const struct perf_record *fork)
{
    const struct digested_process *parent = MAP_FIND(&digest->processes, &fork->parent.pid);
    struct open_files *files = parent && parent->files ? open_files_create(parent->files) : NULL;
    struct digested_process *child = digest_process(digest, fork->pid);
    open_files_release(child->files);
    child->files = files;
}

// Without a build id, a file that was written after it was mapped is taken for another, so that it
// lends no names. A time in the future is a file server's clock.
static void check_for_rewriting(const struct digest *digest, struct perf_record *record)
{
    struct perf_mapping *mapping = &record->mapping;
    struct stat status;
    if (build_id_is_known(&mapping->identity.id) ||
        stat(atom_text(atom_of(mapping->path)), &status) != 0)
        return;
    int64_t written_ns = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    if (written_ns > (int64_t)record->time_ns + digest->epoch_ns &&
        written_ns <= clock_ns(CLOCK_REALTIME))
        mapping->identity.id = build_id_of(slice_of("rewritten"));
}

static bool is_elf(int descriptor)
{
    char magic[SELFMAG];
    return pread(descriptor, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

void digest_mapping(struct digest *digest, struct perf_record *record, int pinned,
                    struct space *space)
{
    struct perf_mapping *mapping = &record->mapping;
    struct mapped_file mapped = {
        .pid = record->pid, .path = atom_of(mapping->path), .start = mapping->start};
    mapping->path = without_deleted_mark(atom_slice(mapped.path));
    int descriptor = unpin_mapped_file(pinned, atom_slice(mapped.path).data);
    if (descriptor < 0)
        check_for_rewriting(digest, record);
    else if (slice_starts_with(mapping->path, "/memfd:") && is_elf(descriptor))
        mapping->path = slice_from(mapping->path, 1); // Others of that name hold generated code.
    if (space)
        tasks_map(&digest->tasks, record->pid, mapping, space);
    else
        tasks_apply(&digest->tasks, record);
    space = space ?: &tasks_process(&digest->tasks, record->pid)->space;
    struct module *module = space_find(space, mapping->start).module;
    if (module && module->key.kind == MODULE_FILE) {
        module->mapped = mapped;
        module_give_file(module, descriptor);
    } else if (descriptor >= 0) {
        close(descriptor);
    }
}

static void digest_unloading(struct digest *digest, const struct observation *event)
{
    space_deinit(&tasks_process(&digest->tasks, event->pid)->space);
    map_deinit(&digest->roots);
}

static void write_thread(struct digest *digest, pid_t pid, pid_t tid)
{
    struct thread_name name = {.process = digest_process_id(digest, pid),
                               .tid = tid,
                               .name = tasks_thread_name(&digest->tasks, tid)};
    sink_thread(sink_of(digest), &name);
    flight_keep_thread(&digest->flight, &name);
}

static void digest_task(struct digest *digest, const struct observation *event)
{
    struct task_event task;
    EVENT_DETAIL(event, &task);
    struct perf_record record = task.record;
    if (record.type == PERF_RECORD_COMM)
        record.name = event->parts[PART_TEXT];
    else if (record.type == PERF_RECORD_MMAP)
        record.mapping.path = event->parts[PART_TEXT];
    else if (record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT)
        return;
    atom executable = tasks_process(&digest->tasks, record.pid)->executable;
    if (tasks_reuses_pid(&digest->tasks, &record)) {
        account_set_aside(digest, digest_process(digest, record.pid));
        start_process(digest, digest_process(digest, record.pid));
    }
    if (record.type == PERF_RECORD_MMAP)
        digest_mapping(digest, &record, task.pinned, NULL);
    else
        tasks_apply(&digest->tasks, &record);
    if (record.type == PERF_RECORD_FORK)
        MAP_GET(&digest->threads, &record.tid)->born_ns = event->at_ns;
    bool forked = record.type == PERF_RECORD_FORK && record.pid != record.parent.pid;
    if (forked)
        inherit(digest, &record);
    if (record.type == PERF_RECORD_EXIT)
        digest_thread_exit(digest, record.pid, record.tid, event->at_ns);
    else if (record.type != PERF_RECORD_MMAP)
        wall_thread_lives(digest, record.pid, record.tid, event->at_ns, false);
    if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_COMM)
        write_thread(digest, record.pid, record.tid);
    if (forked || record.type == PERF_RECORD_EXIT ||
        tasks_process(&digest->tasks, record.pid)->executable != executable)
        digest_update_process(digest, digest_process(digest, record.pid), event->at_ns);
}

static void digest_root(struct digest *digest, const struct observation *event)
{
    struct root_event root;
    EVENT_DETAIL(event, &root);
    struct digested_process *process = digest_process(digest, event->pid);
    process->facts.command = root.command;
    process->starting = root.launched;
    digest->root = root.launched ? event->pid : 0;
    wall_begin_run(digest, event);
    digest_update_process(digest, process, event->at_ns);
}

static void digest_status(struct digest *digest, const struct observation *event)
{
    struct digested_process *process = digest_process(digest, event->pid);
    int64_t status;
    EVENT_DETAIL(event, &status);
    process->facts.exit_status = max_i64(process->facts.exit_status, status);
    digest_update_process(digest, process, event->at_ns);
    wall_end_run(digest, event);
    if (status == UNKNOWN)
        digest_end_absences(digest, event->at_ns);
}

static void digest_counter(struct digest *digest, const struct observation *event)
{
    struct counter_event counter;
    EVENT_DETAIL(event, &counter);
    sink_counter(sink_of(digest), &(struct counter){.name = counter.name,
                                                    .at_ns = event->at_ns + digest->epoch_ns,
                                                    .value = counter.value});
}

static void digest_loss(struct digest *digest, const struct observation *event)
{
    struct loss loss;
    EVENT_DETAIL(event, &loss);
    sink_loss(sink_of(digest), &loss);
    flight_keep_note(&digest->flight, &loss);
}

static atom thread_name_of(struct digest *digest, const struct observation *event)
{
    if ((event->type == EVENT_SAMPLE || event->type == EVENT_SEEN_BLOCKED) &&
        event->parts[PART_TEXT].size)
        return atom_of(event->parts[PART_TEXT]);
    return tasks_thread_name(&digest->tasks, event->tid);
}

stack_id digest_native_stack(struct digest *digest, const struct observation *event)
{
    static const struct perf_event all = {.attr.sample_regs_user = REGISTER_MASK},
                                   two = {.attr.sample_regs_user =
                                              BIT(STACK_POINTER) | BIT(PROGRAM_COUNTER)};
    const struct slice *parts = event->parts;
    bool has_all = parts[PART_REGISTERS].size == sizeof(struct thread_registers);
    struct perf_record record = {
        .misc = PERF_RECORD_MISC_USER,
        .sample = {.event = has_all ? &all : &two,
                   .chain = parts[PART_KERNEL_CHAIN],
                   .registers = parts[PART_REGISTERS],
                   .stack = parts[PART_STACK],
                   .abi = PERF_SAMPLE_REGS_ABI_64},
    };
    if (parts[PART_REGISTERS].size) // It names the function, should there be no stack to unwind.
        memcpy(&record.sample.ip,
               parts[PART_REGISTERS].data + (has_all ? PROGRAM_COUNTER : 1) * sizeof(uint64_t),
               sizeof(uint64_t));
    int64_t cut_count = digest->chains.cut_count;
    digest->chains.generated = parts[PART_GENERATED];
    stack_id native =
        chains_stack(&digest->chains, &digest->tasks.kernel,
                     tasks_process(&digest->tasks, event->pid), &record, THIS_MACHINE);
    if (!has_all && parts[PART_STACK].size < MAX_PEEK_BYTES)
        digest->chains.cut_count = cut_count; // It lacks a register, and no part of the stack.
    digest->last_stack_is_cut = digest->chains.cut_count > cut_count;
    if (!parts[PART_GENERATED].size)
        return native;
    return stack_tidy(&digest->tidied, parts[PART_GENERATED], thread_name_of(digest, event),
                      native);
}

stack_id digest_merged_stack(struct digest *digest, const struct observation *event,
                             stack_id native)
{
    return merge_stacks(&digest->merger, native, digest->last_stack_is_cut,
                        event->parts[PART_RUNTIME_CALLS]);
}

stack_id digest_stack(struct digest *digest, const struct observation *event)
{
    return digest_merged_stack(digest, event, digest_native_stack(digest, event));
}

static void digest_event(void *argument, struct slice bytes)
{
    static void (*const digesters[])(struct digest *, const struct observation *) = {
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
        [EVENT_SEEN_BLOCKED] = digest_seen_blocked,
        [EVENT_SEEN_AWAKE] = digest_seen_awake,
        [EVENT_RAN] = wall_add_run_time,
        [EVENT_LOCK_QUEUE] = wall_add_lock_queue,
        [EVENT_QUEUED] = digest_queued,
        [EVENT_SYSCALL] = digest_syscall,
        [EVENT_COUNTER] = digest_counter,
        [EVENT_LOSS] = digest_loss,
        [EVENT_RANGES] = digest_ranges,
        [EVENT_SNAPSHOT] = flight_take_request,
        [EVENT_UNLOADED] = digest_unloading,
        [EVENT_SAMPLING] = digest_account,
        [EVENT_USAGE] = digest_account,
        [EVENT_THREAD_USAGE] = digest_account,
        [EVENT_TREE_USAGE] = digest_account,
        [EVENT_FOOTPRINT] = digest_account,
        [EVENT_MISSED] = digest_account,
        [EVENT_IO_MAPPING] = digest_io,
        [EVENT_IO_ORIGIN] = digest_io,
        [EVENT_IO_CALLS] = digest_io,
        [EVENT_IO_PROCESS] = digest_io,
    };
    struct digest *digest = argument;
    struct observation event;
    event_take(&bytes, &event);
    digest->now_ns = event.at_ns;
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
            struct observation event;
            struct slice bytes = event_take(&rest, &event);
            queue_mark(queue, (uint64_t)event.at_ns, bytes);
        }
        queue_end_round(queue, digest_event, digest);
        wall_keep_small(digest);
        live_publish(digest->live, digest);
        flight_advance(digest);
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
    *digest = (struct digest){
        .inbox = INBOX_INIT,
        .family = {.lock = PTHREAD_MUTEX_INITIALIZER},
        .syscalls = syscalls,
        .rank = rank,
        .epoch_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns(),
    };
    elf_files_may_change = true;
    tasks_apply(&digest->tasks,
                &(struct perf_record){.type = PERF_RECORD_MMAP,
                                      .misc = PERF_RECORD_MISC_KERNEL,
                                      .mapping.path = slice_of("[kernel.kallsyms]")});
}

void digested_process_deinit(struct digested_process *process)
{
    open_files_release(process->files);
    space_deinit(&process->heap_space);
    space_deinit(&process->io_space);
}

void digest_deinit(struct digest *digest)
{
    ARRAY_EACH(process, &digest->processes)
        digested_process_deinit(process);
    flight_deinit(&digest->flight);
    map_deinit(&digest->ended);
    stack_merger_deinit(&digest->merger);
    stack_readers_deinit(&digest->inbox.readers);
    map_deinit(&digest->tidied);
    map_deinit(&digest->processes);
    map_deinit(&digest->absences);
    map_deinit(&digest->known_waits);
    map_deinit(&digest->builds);
    timeline_deinit(&digest->timeline);
    live_tally_destroy(digest->live);
    array_deinit(&digest->io_stacks);
    map_deinit(&digest->threads);
    array_deinit(&digest->earlier);
    map_deinit(&digest->roots);
    chains_deinit(&digest->chains);
    tasks_deinit(&digest->tasks);
    queue_deinit(&digest->queue);
    text_deinit(&digest->scratch);
    text_deinit(&digest->inbox.events);
    array_deinit(&digest->family.pids);
}

struct error *digest_start(struct digest *digest, const struct record_options *options,
                           const struct output *output, const struct run *run,
                           const char *const *methods)
{
    capture_writer_init(&digest->writer, fcntl(output->descriptor, F_DUPFD_CLOEXEC, 0),
                        output->path);
    digest->library = installed_library(preloaded_library_name(methods[JOB_HEAP], methods[JOB_IO]));
    // Without a heap to record, the library only passes calls on.
    digest->chains.hidden_module = methods[JOB_HEAP] ? 0 : digest->library;
    digest->has_wall = methods[JOB_CPU] && methods[JOB_WAIT];
    digest->folder = run->root;
    struct run clocked = *run;
    clocked.monotonic_zero_ns = digest->epoch_ns;
    struct error *error = NULL;
    if (options->last_ns)
        error = flight_start(digest, options, &clocked);
    else
        sink_run(sink_of(digest), &clocked);
    capture_flush(&digest->writer);
    if (!error && (errno = start_quiet_thread(&digest->thread, digest_rounds, digest)))
        error = error_errno("cannot start a thread");
    return error ? error_first(error, capture_writer_finish(&digest->writer)) : NULL;
}

void digest_write_problems(struct digest *digest)
{
    builds_finish(digest);
    report_module_problems(&digest->tasks.modules, sink_of(digest), 0);
    if (digest->chains.cut_count)
        sink_loss(sink_of(digest),
                  &(struct loss){.id = LOSS_STACK_CUT, .count = digest->chains.cut_count});
}

struct error *digest_finish(struct digest *digest)
{
    const struct stack_readers *readers = &digest->inbox.readers;
    inbox_put_loss(&digest->inbox, LOSS_RUNTIME_UNKNOWN, readers->unknown_count);
    inbox_put_loss(&digest->inbox, LOSS_RUNTIME_UNREADABLE, readers->unreadable_count);
    inbox_put_loss(&digest->inbox, LOSS_JVM_ATTACHED, readers->late_count);
    inbox_close(&digest->inbox);
    pthread_join(digest->thread, NULL);
    wall_finish_run(digest);
    if (!flight_finish(digest))
        accounts_finish(digest);
    digest_write_problems(digest);
    return capture_writer_finish(&digest->writer);
}
