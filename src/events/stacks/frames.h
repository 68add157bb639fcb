// frames.h: each distinct frame of a call stack, stored once for the life of the program. The ids
// depend on timing: order anything visible by `frame_compare`.
#pragma once

#include "base/containers/atom.h"

typedef uint32_t frame_id; // From 1.

enum frame_flag {
    FRAME_INLINED = 1,
    FRAME_KERNEL = 2,
    FRAME_JIT = 4,
    FRAME_VERBATIM = 8,   // `function` is no symbol but a finished name, and is never tidied.
    FRAME_WAKER = 16,     // On the stack that woke this thread.
    FRAME_GROUPED = 32,   // It has no name, but `address` is where its function starts.
    FRAME_LINE_ONLY = 64, // Its `file` may be that of code that was inlined into its function.
    FRAME_UNPLACED = 128, // It is no code, but says why some time has no stack.
};

// Members are 0 where unknown.
struct frame {
    atom function, module;
    atom file;       // That `line` is in.
    atom defined_in; // The function's own file, where that is not `file`.
    uint32_t flags;  // enum frame_flag bits
    uint32_t zero;
    int64_t line;
    uint64_t address; // Give it only where it must tell frames apart.
};

frame_id frame_of(const struct frame *frame);
const struct frame *frame_get(frame_id id);

// Whether any frame so far passes the test. No other thread may be making one.
bool any_frame(bool (*test)(const struct frame *frame));

// The file that its function is in, or 0.
static inline atom frame_source_file(const struct frame *frame)
{
    if (frame->defined_in || (frame->flags & FRAME_LINE_ONLY))
        return frame->defined_in;
    return frame->file;
}

// By content.
int frame_compare(const struct frame *a, const struct frame *b);
