// collector.h: one way to gather one kind of event from a running program.
#pragma once

#include "base/text/units.h"
#include "record/collectors/syscall_table.h"
#include "record/record.h"
#include "record/session/pace.h"
#include "record/session/procfs.h"
#include "runtimes/live.h"

#include <sys/resource.h>

// The recorded processes that may still be alive. The digest adds to them.
struct family {
    pthread_mutex_t lock;
    pid_list pids;
    uint64_t additions;
};

// A descriptor that becomes readable when its buffer should be drained.
struct waker {
    int descriptor; // -1 once its task has ended.
    bool eager;     // It does for every record, so it is heeded only every few milliseconds.
    bool muted;
};

struct perf_places {
    ARRAY(bool) cpus;      // Whether the program may run on each.
    size_t lockable_bytes; // What is left for buffers.
    bool is_out_of_memory; // That is why the last event could not be opened.
    int64_t checked_ns;    // When its threads were last asked where they may run.
};

// What the collectors of one run of the program share.
struct session {
    const struct record_options *options;
    const struct syscall_table *syscalls;
    struct inbox *inbox;
    struct family *family;
    pid_t pid;
    bool launched;       // It is sonde's child, held before its exec. Otherwise it is attached to.
    const char *program; // Its path, if it is launched.
    int64_t started_ns;  // When the recording began, with the first run.
    const pid_list *descendants; // Running processes that are attached to with it.

    const pid_list *strangers; // Children of sonde's that are no part of the recording.
    int64_t rank;              // In an MPI job, or UNKNOWN.
    bool is_forced;            // The user has chosen the method of the job that is being started.
    bool has_ended;            // A launched program has been reaped ...
    int ending;                // ... with this status from waitpid,
    struct rusage usage;       // and this usage.
    struct io_counts io;       // Likewise.

    // When the program was let go, or had been described after attaching; 0 until then.
    atomic_int_least64_t began_ns;
    int64_t stolen_before_ns; // See `proc_stolen_ns`.
    struct pace pace;
    atomic_bool has_ranges; // The program has marked some.

    struct text environment; // Settings for a launched program, as `child_release` takes them.
    ARRAY(struct waker) wakers;
    int64_t tick_ns;               // The longest that any collector can go undrained.
    struct perf_rings *task_rings; // Perf's forks, execs and mappings, if anybody asked for them.
    struct perf_places perf;       // Where its events are open.
    bool kernel_is_hidden;         // From the perf events that sample the CPU.
    struct live_processes interpreted; // As those show them.
    struct tracer *tracer;             // If the program is under ptrace.
    bool timers;    // The preloaded library samples it, and tells of its processes.
    bool is_behind; // A collector has left something for the next drain.
};

struct collector {
    enum job job;
    const char *method;

    // Fails if the method does not work here, saying why and what would make it.
    struct error *(*start)(struct session *session, void **state_out);
    // Called every tick from a thread of its own, and once after the program has ended. Optional.
    void (*drain)(void *state);
    // Reports what was lost, and frees the state. Optional.
    void (*stop)(void *state);
};

extern const struct collector ebpf_collector, ptrace_syscall_collector, switch_collector,
    wakeup_collector, wait_sample_collector, ptrace_wait_collector, perf_collector,
    kernel_tick_collector, event_collector, timer_collector, heap_collector, io_collector,
    unrecorded_process_collector, system_collector, range_collector;

// The process, and then its descendants; 0 after the last.
static inline pid_t session_process(const struct session *session, size_t index)
{
    if (index > session->descendants->count)
        return 0;
    return index ? session->descendants->items[index - 1] : session->pid;
}

// Whether the process ran before the recording, which has then described it.
static inline bool session_has_attached(const struct session *session, pid_t pid)
{
    return !session->launched && (pid == session->pid || pid_is_listed(session->descendants, pid));
}

// Says how CPU time is being sampled, before any sample and whenever the rate falls.
static inline void put_sampling(const struct session *session)
{
    struct sampling_event sampling = {.period_ns = pace_period_ns(&session->pace),
                                      .slowdown = pace_slowdown(session->pace.step),
                                      .sees_kernel = !session->kernel_is_hidden};
    put_detail(session->inbox, EVENT_SAMPLING, 0, BYTES_OF(sampling));
}

// Whether something other than the preloaded library reports forks, execs and mappings.
static inline bool session_follows_tasks(const struct session *session)
{
    return session->task_rings || session->tracer;
}
