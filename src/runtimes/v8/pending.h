// pending.h: the suspended async functions and the pending timers of a sleeping Node. Nothing lists
// them, so its heap is searched.
#pragma once

#include "runtimes/v8/heap.h"

struct suspended {
    uint64_t key; // The object that resumes it.
    uint64_t closure;
    int64_t offset;   // In its bytecode.
    uint64_t promise; // Of its result.
    uint64_t awaiter; // The key of the function that awaits this one, or 0.
    bool awaits_another;
    uint64_t timer;       // The one that it awaits, or 0.
    uint64_t timer_start; // It tells one timer from the next.
    bool is_background;   // It awaits a timer that does not keep the program running.
};

struct timer {
    uint64_t object, callback, start;
    bool is_background;
};

// Zero it first.
struct js_pending {
    MAP(struct suspended) suspended;
    ARRAY(struct timer) timers;
};

// Replaces what was found before.
void js_pending_find(struct js_pending *pending, struct v8_heap *heap);
// Whether it is in the same wait as when it was found, and the garbage collector has not moved it.
bool js_is_still_suspended(struct v8_heap *heap, const struct suspended *task);
void js_pending_deinit(struct js_pending *pending);
