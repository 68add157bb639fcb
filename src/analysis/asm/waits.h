// waits.h: the memory instructions that an AMD GPU's s_waitcnt probably waits for.
#pragma once

#include "analysis/asm/spots.h"

typedef ARRAY(const struct spot *) spot_list;

// Replaces `*causes` by those of `wait`, which is among the `count` spots of one symbol, in the
// order of their addresses. There are none unless it is a wait in a disassembly.
void find_waited_for(const struct spot *first, size_t count, const struct spot *wait,
                     spot_list *causes);
