// python_stacks.h: a thread's Python frames, and their place among its native ones.
#pragma once

#include "base/map.h"
#include "model/stacks.h"
#include "preload/python_frames.h"

#define UNKNOWN_PYTHON                                                                            \
    "a Python has only native frames; those of CPython 3.10 to 3.14 can be read, unless it is a " \
    "free-threaded or debug build"

struct python_call {
    frame_id frame;
    uint32_t entry; // As in struct python_frame.
};

typedef ARRAY(struct python_call) python_stack;

struct python_call python_call_of(const struct python_place *place);

// Takes a struct python_place off `*bytes`, which may hold anything, and appends it. False at their
// end.
bool python_stack_take(python_stack *stack, struct slice *bytes);

void python_stack_reverse(python_stack *stack);

// Whether the file's name is that of an interpreter, or of its library.
bool is_python_path(struct slice path);

struct frame_role {
    frame_id key;
    uint8_t role;
};

// Scratch, and what is known of each native frame. Zero it first.
struct python_merger {
    MAP(struct frame_role) roles;
    ARRAY(struct frame_role) native;
    python_stack calls;
};

void python_merger_deinit(struct python_merger *merger);

// The stack in which `calls`, the bytes of a python_stack with the outermost first, take the place
// of the interpreter's own frames. `cut` says that the native stack lacks its outer end.
stack_id python_merge(struct python_merger *merger, stack_id native, bool cut, struct slice calls);
