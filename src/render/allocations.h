// allocations.h: single allocations and frees, as CSV or JSON lines. docs/heap.md has the columns.
#pragma once

#include "base/map.h"
#include "model/heap/events.h"

#include <stdio.h>

struct written_stack {
    stack_id key;
    atom columns; // Escaped.
};

// Set the first two members, and zero the rest.
struct allocation_writer {
    FILE *out;
    bool json;
    int64_t rows;
    MAP(struct written_stack) stacks;
    struct text line;
};

void allocation_write(struct allocation_writer *writer, const struct heap_facts *facts,
                      const struct heap_event *event);
void allocation_writer_deinit(struct allocation_writer *writer);
