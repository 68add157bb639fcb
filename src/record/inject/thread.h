// thread.h: stops one thread of another process, makes it call a function, and lets it go on.
//
// sonde may be killed at any moment. So before the call, the thread's whole state is put on its own
// stack as a signal frame, and the function returns into rt_sigreturn. If sonde is still there by
// then, it puts the state back itself, which also keeps the remaining time of a sleep.
#pragma once

#include "record/inject/target.h"
#include "symbols/unwind/unwind.h"

#include <sys/user.h>

struct held_thread {
    pid_t tid;
    struct user_regs_struct registers;
    uint64_t stack_pointer, thread_pointer;
};

enum hold {
    HOLD_TAKEN,
    HOLD_MISSED, // It has ended, was about to get a signal, or is stopped by job control.
    HOLD_REFUSED,
};

// After HOLD_TAKEN, the same thread of sonde's must release it or have it call.
enum hold thread_hold(struct held_thread *thread, struct target *target, pid_t tid);
void thread_release(const struct held_thread *thread);

// Whether it was woken from a system call, other than a wait for one of the C library's locks.
bool thread_is_asleep(const struct held_thread *thread);
// Whether it is just back from a system call, other than one that takes a lock or makes a task.
bool thread_has_finished_call(const struct held_thread *thread);
// Without a stack.
struct snapshot thread_snapshot(const struct held_thread *thread);

struct remote_call {
    uint64_t function;
    void *data; // The first argument is a copy of it, which is copied back afterwards.
    size_t size;
    uint64_t second;
    void (*meanwhile)(void *context); // Optional. It is called at each system call.
    void *context;
};

enum call_outcome {
    CALL_RETURNED,
    CALL_NOT_MADE,
    CALL_ABANDONED, // The thread has ended, or has taken so long that it is left to finish alone.
};

// It releases the thread.
enum call_outcome thread_call(const struct held_thread *thread, const struct target *target,
                              const struct remote_call *call);
