// hooks.h: how each stand-in for an allocator begins and ends.
#pragma once

#include "preload/heap.h"

#define FRAME __builtin_frame_address(0)

// Finds the functions that the library stands in for, and starts recording if sonde asks for it.
void hooks_start(void);

// Whether this call is to be recorded. If so, it must end with `hook_leave`.
HOT bool hook_enter(void)
{
    if (__builtin_expect(atomic_load_explicit(&heap_phase, memory_order_relaxed) == PHASE_EARLY,
                         false) &&
        !heap_busy)
        hooks_start();
    if (atomic_load_explicit(&heap_phase, memory_order_relaxed) != PHASE_RECORDING || heap_busy)
        return false;
    heap_busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

HOT void hook_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    heap_busy = false;
}

// Records the block, leaves, and gives the block.
HOT void *hook_allocated(enum allocator allocator, void *block, size_t size, const uint64_t *frame)
{
    heap_allocated(allocator, block, size, frame);
    hook_leave();
    return block;
}
