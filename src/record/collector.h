// collector.h: one way to gather one kind of event from a running program.
#pragma once

#include "record/procfs.h"
#include "record/python_reader.h"
#include "record/record.h"
#include "record/syscall_table.h"

#include <sys/resource.h>

// The recorded processes that may still be alive. The digest adds to them.
struct family {
    pthread_mutex_t lock;
    pid_list pids;
};

// A descriptor that becomes readable when its buffer should be drained.
struct waker {
    int descriptor; // -1 once its task has ended.
    bool eager;     // It does for every record, so it is heeded only every few milliseconds.
    bool muted;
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

    struct rusage usage; // Of a launched program, once it has ended.

    struct text environment; // Settings for a launched program, as `child_release` takes them.
    ARRAY(struct waker) wakers;
    int64_t tick_ns;               // The longest that any collector can go undrained.
    struct perf_rings *task_rings; // Perf's forks, execs and mappings, if anybody asked for them.
    struct pythons pythons;        // As those show them.
    struct tracer *tracer;         // If the program is under ptrace.
    bool timers;                   // The preloaded library samples it, and tells of its processes.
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
    wakeup_collector, ptrace_wait_collector, perf_collector, timer_collector, heap_collector,
    stray_collector, system_collector;

// The process, and then its descendants; 0 after the last.
static inline pid_t session_process(const struct session *session, size_t index)
{
    if (index > session->descendants->count)
        return 0;
    return index ? session->descendants->items[index - 1] : session->pid;
}

// Whether something other than the preloaded library reports forks, execs and mappings.
static inline bool session_follows_tasks(const struct session *session)
{
    return session->task_rings || session->tracer;
}
