// blocked_call.h: the system call that a thread is blocked in, and what that call waits for.
// /proc shows it without stopping the thread, so no call is interrupted.
#pragma once

#include "events/stacks/waits.h"

#include <sys/types.h>

struct blocked_call {
    int64_t number; // -1 if it is in none, as in a page fault, or if that may not be known.
    uint64_t arguments[6];
    uint64_t stack_pointer, program_counter; // 0 if they may not be known.
};

// False if the thread runs, or is ready to. `scratch` is overwritten.
bool blocked_call_read(pid_t tid, struct text *scratch, struct blocked_call *call_out);

// `is_deep` says that the kernel calls its sleep uninterruptible.
// `is_alone` says that its process has no other thread.
enum awaited blocked_call_awaits(pid_t tid, const struct blocked_call *call, bool is_deep,
                                 bool is_alone);

// The thread whose end the call seems to wait for, or 0. The caller must check that there is one.
pid_t blocked_call_joins(const struct blocked_call *call);
