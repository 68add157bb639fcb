// timeline.h: what each thread did when, kept until the run's wall time has been shared out.
//
// The result is the metric `wall-clock`: each instant of the run goes to the stack that the run was
// then held up by. So it adds up to the time that the user waited, however many threads there are.
#pragma once

#include "base/containers/map.h"
#include "events/sink.h"
#include "events/stacks/waits.h"
#include "runtimes/own_code.h"

struct timed_wait {
    struct span span; // It ends at INT64_MAX while it lasts.
    stack_id stack;   // Without its mark.
    enum awaited awaited;
    bool is_task;     // The stack is that of a runtime's task.
    pid_t joined_tid; // The thread whose end it may be waiting for, or 0.

    const struct timed_thread *joined; // That thread, if there is one.
    bool polls;                        // It is one of a series of short sleeps ...
    int64_t
        series_end_ns; // ... which ends then. Else this is its own end, or that of its last piece.
    bool is_own;       // Its stack has some of the user's code.
};

// Tasks that wait for a lock on no thread, as goroutines do. There may be none.
struct timed_queue {
    struct timed_wait wait;
    int64_t tasks;
};

// CPU time, or time in a CPU's queue, that was spent shortly before `at_ns`.
struct burst {
    int64_t at_ns, time_ns;
    stack_id stack;
};

struct timed_thread {
    struct timed_thread_key {
        int64_t process, tid; // The first is a process_id.
    } key;
    atom name, executable;
    struct span life;
    bool has_ended;
    bool is_blind;          // Nothing samples its time in the kernel.
    int64_t unsampled_ns;   // The most CPU time that it can have used beyond its bursts.
    bool leads;             // It is the first of its process, or has run the user's own code.
    bool is_joined;         // Another thread was seen waiting for its end.
    bool serves;            // It compiles or collects garbage for a runtime.
    bool ticks;             // It is not the first, and does little but poll, as a heartbeat does.
    int64_t polls_until_ns; // The end of its last series of short sleeps.
    ARRAY(struct timed_wait) waits; // In order of time, as the next two.
    ARRAY(struct burst) bursts;
    ARRAY(struct timed_queue) queues; // A process's first thread has them.

    // The rest is for sharing out.
    size_t next_wait, next_burst, next_queue;
    int64_t owed_ns;        // Wall time that it has run for, and no burst has got yet.
    stack_id waiter;        // Of the thread that last waited for it.
    bool has_waiter_within; // That thread is of the same process.
};

static inline bool thread_is_first(const struct timed_thread *thread)
{
    return process_pid((process_id)thread->key.process) == thread->key.tid;
}

// Zero it first. Times are on the monotonic clock.
struct timeline {
    MAP(struct timed_thread) threads;
    size_t entries;
    struct timed_thread_key root; // The run's first thread.
    struct span
        run; // The part of the run that has not been shared out. It ends at 0 while it lasts.
};

void timeline_deinit(struct timeline *timeline);

struct sharing {
    struct own_code own;
    process_id main; // The user's program. It is the run's first process, unless that is a wrapper.
    int64_t period_ns; // Of the CPU's samples.
    int64_t epoch_ns;  // Of the monotonic clock's zero.
    struct sink *sink;
};

// Writes the metric for the time until `end_ns`, and forgets that time.
void timeline_share_out(struct timeline *timeline, int64_t end_ns, const struct sharing *sharing);
