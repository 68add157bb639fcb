// safe_point.h: whether a stopped thread may be made to call the loader and the allocator.
#pragma once

#include "record/inject/target.h"
#include "record/inject/thread.h"

// Replaces `*stack` by a copy of the thread's, from its stack pointer up.
void copy_stack(const struct held_thread *thread, struct text *stack);

// It may not if it is anywhere inside either, or inside the C library other than asleep or just
// back from a system call that the program made. The thread need no longer be held.
bool is_at_safe_point(const struct target *target, const struct held_thread *thread,
                      struct slice stack);
