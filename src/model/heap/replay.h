// replay.h: follows the blocks of one process through its events, and keeps totals for each
// thread and stack. Memory follows live blocks and distinct stacks. docs/heap.md has the rules.
#pragma once

#include "model/heap/events.h"

enum {
    DEFAULT_TEMPORARY_THRESHOLD = 1,
};

struct heap_replay;

// A block is temporary if its thread frees it within `temporary_threshold` further allocations.
struct heap_replay *heap_replay_create(int temporary_threshold);
void heap_replay_destroy(struct heap_replay *replay);

void heap_replay_events(struct heap_replay *replay, const struct heap_event *events, size_t count);

// The totals so far, in the order they first appeared; what is live counts as leaked.
size_t heap_replay_total_count(const struct heap_replay *replay);
struct heap_total heap_replay_total(const struct heap_replay *replay, size_t index);

struct heap_level {
    int64_t bytes, peak_bytes;
    int64_t peak_at_ns; // NO_TIME before the first allocation.
};

struct heap_level heap_replay_level(const struct heap_replay *replay);
