// eh_frame.h: reads from the loaded code's .eh_frame how to get from a frame to its caller's.
//
// libunwind could do it, but it would have to be installed, and it opens pipes, takes locks and
// can displace libgcc's unwinder in the program. At a call, x86-64 code needs only the stack and
// frame pointers, so a rule fits 32 bits. AArch64 code keeps frame pointers, which are followed.
#pragma once

#include <stdint.h>

// The frame address is the caller's stack pointer, and the return address lies just below it.
enum rule_kind {
    RULE_STACK,     // The frame address is `words` above the stack pointer.
    RULE_FRAME,     // Likewise, above the frame pointer.
    RULE_REALIGNED, // It is stored `words` below the frame pointer, which points at the caller's.
    RULE_SIGNAL,    // The stack pointer is at a ucontext_t.
    RULE_OUTERMOST, // There is no caller, or no way to find it.
};

struct rule {
    uint32_t kind : 3;
    uint32_t saved : 8; // The caller's frame pointer is so many words below the frame address.
    uint32_t words : 21;
};

#define FRAME_POINTER_RULE ((struct rule){RULE_FRAME, 2, 2})

// For code without a rule, such as a JIT's, it is FRAME_POINTER_RULE.
struct rule eh_frame_rule(uint64_t address);

// Call it once before, where dlsym is safe.
void eh_frame_init(void);
