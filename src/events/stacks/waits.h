// waits.h: what a thread that is off the CPU waits for. Where that is known, a frame at the end of
// its stack says so, such as "[waiting for a socket]".
#pragma once

#include "events/stacks/stacks.h"

enum awaited {
    AWAITS_UNKNOWN,
    AWAITS_DISK,
    AWAITS_NETWORK,
    AWAITS_TERMINAL,
    AWAITS_TIMER,
    AWAITS_LOCK,
    AWAITS_INTERPRETER_LOCK,
    AWAITS_CORE,
    AWAITS_PIPE,
    AWAITS_CHILD,
    AWAITS_SIGNAL,
    AWAITS_THREAD,
    AWAITS_WORK, // It is an idle thread of a pool or of a runtime.
    AWAITS_COUNT,
};

static inline bool awaits_lock(enum awaited awaited)
{
    return awaited == AWAITS_LOCK || awaited == AWAITS_INTERPRETER_LOCK;
}

// Such as "waiting for a socket".
const char *awaited_phrase(enum awaited awaited);

// The row of the table `wall` that it belongs to, such as "network".
const char *awaited_part(enum awaited awaited);

stack_id wait_mark_push(stack_id stack, enum awaited awaited);

// False unless the stack ends in such a frame, or in that and a HOLDER_MARK.
bool wait_mark_read(stack_id stack, enum awaited *awaited_out);

// Frames of the metric `wall-clock`. The first two stand between the stack of a thread that waits
// and that of the one it waits for. The second is followed by a program's name and "]".
#define THREAD_MARK "[thread]"
#define PROCESS_MARK "[process "
#define HOLDER_MARK "[held by " // Likewise, by a function's. It follows the mark of a lock.
#define UNACCOUNTED_MARK "[not accounted for]"
// Where the kernel's own frames are hidden, this tells a fault from a system call.
#define FAULT_MARK "[page fault]"
#define HIDDEN_KERNEL_MARK "[kernel, caller unknown]" // It may be either.

// For a name that is no symbol, such as those.
stack_id stack_push_mark(stack_id stack, atom name, uint32_t flags);

// The frames of `inner`, called by `outer`; or only `inner` if that would be too deep.
stack_id stacks_join(stack_id outer, stack_id inner);
