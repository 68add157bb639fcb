// model.h: one run, as a set of tables. Each table is a fold over events (see fold.h), with a
// header of its own. They are sorted by content, so no result depends on how many threads did the
// reading.
//
// A model is made in four steps. Each thread gives events to the sink of a model of its own. These
// are merged into one. That one is settled, which works out all that depends on the whole run; and
// then completed. Only sonde-mpi has anything to do between the last two.
#pragma once

#include "events/needs.h"
#include "events/sink.h"
#include "events/stacks/metrics.h"
#include "model/query.h"

// In the order that they are settled and completed. A table may use those before it.
enum table_id {
    TABLE_RUNS,
    TABLE_GRID,
    TABLE_PROCESSES,
    TABLE_COUNTERS,
    TABLE_HEAPS,
    TABLE_OPERATIONS,
    TABLE_LAYERS,
    TABLE_EPOCHS,
    TABLE_ACCESSES,
    TABLE_TIMELINE,
    TABLE_SAMPLES,
    TABLE_CODE,
    TABLE_BENCHMARKS,
    TABLE_NEGATIVE_TIMES,
    TABLE_EVENTS,
    TABLE_GPUS,
    TABLE_RECORDS,
    TABLE_LOSSES,
    TABLE_COUNT,
};

struct model {
    struct sink sink;
    const struct query *query; // NULL once it is complete.
    int threads;               // That an analysis of it may use.
    struct run run;
    struct span extent; // From the first call to the end of the last, or NO_SPAN.
    atom_list cautions; // Warnings about this query, which are not stored with the run.
    void *tables[TABLE_COUNT];
};

// Borrows `query`. The model must not move until it is complete.
void model_init(struct model *model, const struct query *query);
// Also takes a zeroed model.
void model_deinit(struct model *model);

// Moves all that `from` has into `into`. Merge the threads' models in the order of the threads.
void model_merge(struct model *into, struct model *from);
MUST_CHECK struct error *model_settle(struct model *model);
MUST_CHECK struct error *model_complete(struct model *model);

// For ranks, in place of a merge. The first gives away the totals but keeps the journals. The
// second tells what another rank needs to come to the same processes, buckets and operations.
void model_drain(struct model *model, struct sink *sink);
void model_outline(const struct model *model, struct sink *sink);

// Adds to `cautions`.
PRINTF_LIKE(2) void model_caution(struct model *model, const char *format, ...);
