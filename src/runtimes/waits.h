// waits.h: what the names on a blocked thread's stack say that it waits for. All kinds of
// synchronisation end in the same system call, so only its callers tell a lock from an idle pool.
#pragma once

#include "events/stacks/waits.h"

// What a thread's system call shows. It is all zeroes if that is not known.
struct call_wait {
    enum awaited awaited;
    bool is_futex;    // Only then can a wait for another thread be one for a lock.
    bool has_timeout; // The futex has.
};

// `merged` is `native` with a runtime's frames.
enum awaited find_awaited(stack_id native, stack_id merged, struct call_wait by_call);

struct wait_name {
    const char *part; // Of a function's name. NULL ends a list.
    enum awaited awaited;
};

// That of the first row which the frame's name holds, or AWAITS_UNKNOWN.
enum awaited frame_awaits(const struct frame *frame, const struct wait_name *names);

bool is_c_library(struct slice module);

// The innermost frame outside the kernel and the C library, or NULL. `*condition_out` says whether
// it waits on a condition variable.
const struct frame *c_library_caller(stack_id stack, bool *condition_out);
