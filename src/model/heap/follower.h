// follower.h: the builder's heap sinks. Each replays one process and turns it into samples.
//
// Where the query names a time, which counts from a start that only the whole run shows, the events
// wait in a journal until `heap_share_replay`.
#pragma once

#include "model/heap/tables.h"
#include "model/journal.h"

// One process's size over a stretch of time that lies in one bucket.
struct heap_step {
    int64_t at_ns, highest_bytes, last_bytes;
};

struct heap_curve {
    struct process_key process;
    ARRAY(struct heap_step) steps;
};

// One builder's part of the run's heaps. It starts zeroed.
struct heap_share {
    struct heap_tables tables;
    ARRAY(struct heap_curve) curves;
    struct journal journal;
    ARRAY(struct follower *) waiting;
    int64_t journalled;
};

void heap_share_deinit(struct heap_share *share);

// The builder's `heap`.
struct heap_sink *builder_follow_heap(struct sink *sink, const struct heap_facts *facts);

struct builder;
struct grid;

MUST_CHECK struct error *heap_share_replay(struct builder *builder, const struct grid *grid);
