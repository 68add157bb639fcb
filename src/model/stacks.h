// stacks.h: each distinct frame and call stack, stored once for the life of the program.
// Like atoms, equal stacks have equal ids in every thread and model, and the ids depend on
// timing: order anything visible by `stack_compare`.
#pragma once

#include "base/atom.h"

enum {
    MAX_STACK_FRAMES = 65536, // Readers refuse deeper stacks.
};

#define STACK_TOO_DEEP "a stack is deeper than the limit of 65,536 frames"

typedef uint32_t frame_id; // From 1.
typedef uint32_t stack_id; // 0 is the empty stack.

enum frame_flag {
    FRAME_INLINED = 1,
    FRAME_KERNEL = 2,
    FRAME_JIT = 4,
    FRAME_VERBATIM = 8, // `function` is no symbol but a finished name, and is never tidied.
    FRAME_WAKER = 16,   // On the stack that woke this thread.
    FRAME_GROUPED = 32, // It has no name, but `address` is where its function starts.
};

// Members are 0 where unknown.
struct frame {
    atom function, file, module;
    uint16_t flags; // enum frame_flag bits
    uint16_t zero;
    int64_t line;
    uint64_t address; // Give it only where it must tell frames apart.
};

frame_id frame_of(const struct frame *frame);
const struct frame *frame_get(frame_id id);

// By content.
int frame_compare(const struct frame *a, const struct frame *b);

// The stack in which `caller` called `frame`.
stack_id stack_push(stack_id caller, frame_id frame);

// Of a stack that is not empty.
stack_id stack_caller(stack_id stack);
frame_id stack_leaf(stack_id stack);

size_t stack_depth(stack_id stack);

// Frame by frame from the root, by content.
int stack_compare(stack_id a, stack_id b);

// Appends the function names, root first, joined by ';'.
void stack_describe(stack_id stack, struct text *text);
