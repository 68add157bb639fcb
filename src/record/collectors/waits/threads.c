#include "record/collectors/waits/threads.h"

#include "base/system/clock.h"
#include "record/collectors/waits/blocked_call.h"
#include "symbols/process/process_memory.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    // Short waits between two looks go to the next that is seen, but only so many intervals' worth.
    // More is likely to be time that a hypervisor took.
    MAX_INTERVALS = 16,
};

void onlooker_deinit(struct onlooker *onlooker)
{
    live_stacks_deinit(&onlooker->interpreted);
    text_deinit(&onlooker->scratch);
    free(onlooker->stack);
}

static bool read_counts(int descriptor, struct scheduler_counts *counts_out)
{
    char line[80] = {0}, *rest = line;
    if (pread(descriptor, line, sizeof line - 1, 0) <= 0)
        return false;
    counts_out->run_ns = strtoll(rest, &rest, 10);
    counts_out->queued_ns = strtoll(rest, &rest, 10);
    counts_out->turns = strtoll(rest, &rest, 10);
    return true;
}

bool thread_watch(struct watched_thread *thread, pid_t pid, int64_t since_ns, bool is_new)
{
    SCOPED(free_pointer)
    char *path = xasprintf("/proc/%d/task/%d/schedstat", (int)pid, (int)thread->key);
    *thread = (struct watched_thread){.key = thread->key,
                                      .pid = pid,
                                      .descriptor = open(path, O_RDONLY | O_CLOEXEC),
                                      .looked_ns = since_ns};
    if (!is_new)
        read_counts(thread->descriptor, &thread->counts);
    return thread->descriptor >= 0;
}

static void put_time(const struct watched_thread *thread, const struct onlooker *onlooker,
                     enum event_type type, int64_t time_ns)
{
    inbox_put(onlooker->session->inbox, &(struct observation){.type = type,
                                                              .pid = thread->pid,
                                                              .tid = thread->key,
                                                              .at_ns = monotonic_ns(),
                                                              .parts = {BYTES_OF(time_ns)}});
}

static void end_wait(struct watched_thread *thread, const struct onlooker *onlooker, int64_t at_ns)
{
    if (thread->is_blocked)
        put_time(thread, onlooker, EVENT_SEEN_AWAKE, at_ns);
    thread->is_blocked = false;
}

void thread_unwatch(struct watched_thread *thread, struct onlooker *onlooker, int64_t at_ns)
{
    end_wait(thread, onlooker, at_ns);
    if (thread->descriptor >= 0)
        close(thread->descriptor);
    thread->descriptor = -1;
}

// What /proc/TID/status says.
struct thread_status {
    char state;
    char name[16];
    int64_t sleeps, threads;
};

static struct thread_status read_status(pid_t tid, struct text *scratch)
{
    struct thread_status status = {.state = 'X'};
    proc_read(tid, "status", scratch);
    for (struct slice rest = text_slice(scratch), line; slice_split(&rest, '\n', &line);) {
        struct slice value = line, key;
        slice_split(&value, '\t', &key);
        if (slice_is(key, "Name:") && value.size)
            memcpy(status.name, value.data, min_size(value.size, sizeof status.name - 1));
        else if (slice_is(key, "State:") && value.size)
            status.state = value.data[0];
    }
    status.sleeps = proc_field(scratch, "voluntary_ctxt_switches:");
    status.threads = proc_field(scratch, "Threads:");
    return status;
}

// A stack that was read while its thread woke is of use only if the thread is back in that call.
static bool stood_still(const struct watched_thread *thread, struct onlooker *onlooker,
                        const struct blocked_call *call)
{
    struct scheduler_counts counts;
    struct blocked_call again;
    if (read_counts(thread->descriptor, &counts) && counts.turns == thread->counts.turns)
        return true;
    return blocked_call_read(thread->key, &onlooker->scratch, &again) &&
           again.stack_pointer == call->stack_pointer &&
           again.program_counter == call->program_counter;
}

static struct waiting_task read_task(const struct watched_thread *thread, struct onlooker *onlooker)
{
    return live_waiting_task_read(&onlooker->interpreted, &onlooker->session->interpreted,
                                  thread->pid, thread->key, thread->others_run);
}

// Says whether the thread was still there to be seen.
static bool report_wait(struct watched_thread *thread, struct onlooker *onlooker,
                        const struct blocked_call *call, const struct thread_status *status,
                        int64_t since_ns)
{
    struct session *session = onlooker->session;
    struct blocked_event blocked = {
        .since_ns = since_ns,
        .wait = {.awaited = blocked_call_awaits(thread->key, call, status->state == 'D',
                                                status->threads == 1),
                 .is_futex = call->number == SYS_futex,
                 .has_timeout = call->number == SYS_futex && call->arguments[3]},
        .joined = blocked_call_joins(call),
        .maps_unsure = !session_follows_tasks(session)};
    const uint64_t registers[] = {call->stack_pointer, call->program_counter};
    struct observation event = {.type = EVENT_SEEN_BLOCKED,
                                .pid = thread->pid,
                                .tid = thread->key,
                                .parts = {BYTES_OF(blocked), slice_of(status->name)}};
    struct waiting_task task = read_task(thread, onlooker);
    blocked.task = task.stack;
    blocked.wait.awaited = task.awaited ?: blocked.wait.awaited;
    if (!task.stack && call->stack_pointer) {
        onlooker->stack = onlooker->stack ?: xmalloc(MAX_PEEK_BYTES);
        event.parts[PART_REGISTERS] = BYTES_OF(registers);
        event.parts[PART_STACK] =
            peek_memory(thread->key, call->stack_pointer, MAX_PEEK_BYTES, onlooker->stack);
        event.parts[PART_RUNTIME_CALLS] = live_stacks_read(
            &onlooker->interpreted, &session->interpreted, thread->pid, thread->key);
    }
    if (!stood_still(thread, onlooker, call))
        return false;
    onlooker->met_refusal |= !blocked.task && !event.parts[PART_STACK].size &&
                             status->state == 'S' &&
                             read_status(thread->key, &onlooker->scratch).sleeps == status->sleeps;
    event.at_ns = monotonic_ns();
    inbox_put(session->inbox, &event);
    thread->is_blocked = true;
    thread->task = task;
    return true;
}

static void look_for_wait(struct watched_thread *thread, struct onlooker *onlooker,
                          int64_t interval_ns)
{
    struct blocked_call call;
    if (!blocked_call_read(thread->key, &onlooker->scratch, &call))
        return;
    struct thread_status status = read_status(thread->key, &onlooker->scratch);
    thread->is_zombie = status.state == 'Z';
    if (status.state == 'X')
        thread_unwatch(thread, onlooker, thread->looked_ns);
    if (strchr("RZX", status.state))
        return;
    bool is_only_wait = status.sleeps == thread->sleeps + 1;
    int64_t waited_ns =
        min_i64(thread->unexplained_ns, is_only_wait ? interval_ns : MAX_INTERVALS * interval_ns);
    if (report_wait(thread, onlooker, &call, &status, thread->looked_ns - waited_ns)) {
        thread->unexplained_ns = 0;
        thread->sleeps = status.sleeps;
    }
}

bool thread_look(struct watched_thread *thread, struct onlooker *onlooker)
{
    struct scheduler_counts before = thread->counts;
    int64_t last_ns = thread->looked_ns, now_ns = monotonic_ns(), interval_ns = now_ns - last_ns;
    if (!read_counts(thread->descriptor, &thread->counts)) {
        thread_unwatch(thread, onlooker, last_ns + interval_ns / 2);
        return true;
    }
    thread->looked_ns = now_ns;
    if ((thread->is_blocked || thread->is_zombie) && thread->counts.turns == before.turns)
        return false;
    thread->is_zombie = false; // Another thread that calls exec takes the first one's place.
    int64_t queued_ns = thread->counts.queued_ns - before.queued_ns;
    int64_t run_ns = thread->counts.run_ns - before.run_ns;
    thread->unexplained_ns += interval_ns - run_ns - queued_ns;
    if (thread->is_blocked) { // The wait ended at some time since the last look.
        int64_t rest_ns = min_i64(thread->unexplained_ns, interval_ns / 2);
        end_wait(thread, onlooker, last_ns + rest_ns);
        thread->unexplained_ns -= rest_ns;
    }
    if (thread->unexplained_ns >= 0)
        look_for_wait(thread, onlooker, interval_ns);
    if (thread->is_zombie) // News of it would make it seem to have lived until now.
        return true;
    if (queued_ns > 0)
        put_time(thread, onlooker, EVENT_QUEUED, queued_ns);
    if (run_ns > 0)
        put_time(thread, onlooker, EVENT_RAN, run_ns);
    return true;
}

void thread_look_for_task(struct watched_thread *thread, struct onlooker *onlooker, bool others_run)
{
    if (!thread->is_blocked)
        return;
    thread->others_run = others_run;
    struct waiting_task task = read_task(thread, onlooker);
    struct blocked_call call;
    bool is_same = task.stack == thread->task.stack && task.awaited == thread->task.awaited;
    if (is_same || !blocked_call_read(thread->key, &onlooker->scratch, &call))
        return;
    struct thread_status status = read_status(thread->key, &onlooker->scratch);
    report_wait(thread, onlooker, &call, &status, thread->looked_ns);
}
