// live.h: reads the interpreter's frames of another process's threads, as they are now.
#pragma once

#include "runtimes/stacks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

struct live_process {
    pid_t key;
    uint32_t generation; // Changes when its code does. 0 once it is gone.
    size_t runtime;      // For `runtime_at`.
};

// The processes that have mapped an interpreter whose frames can be read. Any thread may use it.
// Zero it, and initialise the lock.
struct live_processes {
    pthread_mutex_t lock;
    MAP(struct live_process) known;
    uint32_t generations;
    atomic_int alive;
    atomic_bool met_unknown; // A version or a build whose layout is not known.
    atomic_bool met_refusal; // A process whose memory may not be read.
};

void live_processes_mapped(struct live_processes *processes, pid_t pid, struct slice path);

// `pid` has been forked from `parent`; or, if the two are one, has called exec. News comes out of
// order, so an exec does not clear a process: it is looked at again.
void live_processes_started(struct live_processes *processes, pid_t pid, pid_t parent);

void live_processes_ended(struct live_processes *processes, pid_t pid);

// For a process that is running already.
void live_processes_look_at(struct live_processes *processes, pid_t pid);

// It serves one thread at a time. Zero it first.
struct live_stacks {
    void *states[RUNTIME_COUNT];
};

// A runtime_stack's bytes, outermost first, which last until the next call. None if the thread runs
// no interpreter.
struct slice live_stacks_read(struct live_stacks *stacks, struct live_processes *processes,
                              pid_t pid, pid_t tid);

// The task that the process is waiting for while this thread of it is blocked, if there is one.
struct waiting_task live_waiting_task_read(struct live_stacks *stacks,
                                           struct live_processes *processes, pid_t pid, pid_t tid,
                                           bool others_run);

struct lock_queue live_lock_queue_read(struct live_stacks *stacks, struct live_processes *processes,
                                       pid_t pid);

void live_stacks_deinit(struct live_stacks *stacks);
