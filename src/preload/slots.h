// slots.h: the memory that sonde shares with the library loaded into a recorded program.
//
// Any thread of any process claims a free slot, fills it and marks it full; sonde empties the full
// ones. Nobody waits for anybody, so it is safe in a signal handler and survives any kill.
#pragma once

#include "preload/python_frames.h"

#include <stdatomic.h>
#include <stdint.h>
#include <ucontext.h>

// Its value is the path of the shared memory.
#define SLOTS_VARIABLE "SONDE_SLOTS"

enum {
    SLOT_COUNT = 1024, // Only the pages that are used take memory.
    SLOT_BYTES = 64 << 10,
};

enum slot_state {
    SLOT_FREE,
    SLOT_CLAIMED,
    SLOT_FULL,
};

enum slot_message {
    MESSAGE_EXECUTED, // The bytes are the start of /proc/self/maps.
    MESSAGE_MAPPED,   // Likewise, at exit, but dated at the start.
    MESSAGE_FORKED,
    MESSAGE_SAMPLE, // The bytes are the top of the stack.
};

struct slot {
    uint32_t message; // enum slot_message
    int32_t pid, tid, parent_pid;
    int64_t at_ns;   // On CLOCK_MONOTONIC.
    int32_t periods; // That the sample stands for.
    uint32_t size, python_size;
    char thread_name[16];
    mcontext_t machine;
    char bytes[SLOT_BYTES];
    char python[SLOT_BYTES]; // A struct python_place for each frame, innermost first.

    // Scratch, for a handler's stack may be small.
    struct python_place place;
    struct python_frame frames[MAX_PYTHON_FRAMES];
};

struct shared_slots {
    int64_t period_ns;
    atomic_bool recording;
    atomic_int_least64_t lost; // Messages that found no free slot, and threads without a timer.
    atomic_int_least64_t unknown_pythons;
    atomic_uchar states[SLOT_COUNT];
    struct slot slots[SLOT_COUNT];
};
