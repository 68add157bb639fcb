// memory.h: reads another process's memory.
#pragma once

#include "base/text.h"

#include <sys/types.h>

enum {
    MAX_PEEK_BYTES = 64 << 10,
};

// Copies to `into` as much as is mapped from `address` on, up to `size` <= MAX_PEEK_BYTES.
struct slice peek_memory(pid_t tid, uint64_t address, size_t size, char *into);
