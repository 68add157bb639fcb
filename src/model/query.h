// query.h: what a verb asks of a model. Dimensions that it does not ask for cost no memory.
#pragma once

#include "model/preset.h"

enum need {
    NEED_FILES = 1 << 0,         // Operations are told apart by file.
    NEED_LATENCY = 1 << 1,       // Latency histograms.
    NEED_TIMELINE = 1 << 2,      // Operations by bucket, and the system counters.
    NEED_FILE_TIMELINE = 1 << 3, // ... and by file in each bucket.
    NEED_LAYERS = 1 << 4,        // Layers and, with the timeline, epochs and coverage.
    NEED_RUN_COVERAGE = 1 << 5,  // Coverage over all processes together.
    NEED_ALL_COUNTERS = 1 << 6,  // Else only iowait is kept of each core.
    NEED_SAMPLES = 1 << 7,
    NEED_SAMPLE_TIMELINE = 1 << 8,
    NEED_EPOCH_TIMELINE = 1 << 9, // Operations by epoch. Else epochs have only their totals.
    NEED_CODE = 1 << 10,          // Instructions and their samples ...
    NEED_LISTINGS = 1 << 11,      // ... and the unsampled ones of sampled CPU functions.
    NEED_HEAP = 1 << 12,          // The sizes and lifetimes of heap blocks.
    NEED_EVERYTHING = (1 << 13) - 1,
    NEED_SAMPLE_ORDER = 1 << 13, // Each sample is a row of its own, so memory follows events.
};

enum {
    DEFAULT_BUCKETS = 500, // At most.
    DEFAULT_TEMPORARY_THRESHOLD = 1,
    MAX_TEMPORARY_THRESHOLD = 1000,
};

struct heap_query {
    bool has_threshold;
    bool has_instant; // Adds the metric LIVE_METRIC.
    bool surviving;   // Adds SURVIVING_METRIC, for the window.
    int temporary_threshold;
    int64_t instant_ns; // From the start of the first bucket.
};

// A zeroed query has every default.
struct query {
    unsigned needs;
    int threads;
    struct peers *peers; // The ranks that read the other files, or NULL.

    int64_t granularity_ns; // 0 picks one.
    bool align_first;       // Else buckets lie on the absolute clock.
    int64_t since_ns;       // From the start of the first bucket.
    int64_t until_ns;       // Likewise; 0 for the end.

    int64_t profile_width_ns; // 0 takes it from the trace.
    bool weighted;            // Profile time is spread on a ramp, not evenly.
    bool trace_wins;          // Drop profile rows whose key also has traced calls ...
    bool trace_wins_by_file;  // ... with the file in that key.

    const char *process; // Comma-separated selectors, or NULL for all.
    const char *thread;

    const char *listed_symbol; // Only functions that match it need their text; NULL for all.
    const char *code_metric;   // Whose samples instructions get; NULL for the most sampled.

    struct heap_query heap;

    preset_list presets; // The first whose `detect` matches is used, else the last.
    bool keep_ignored;
};

static inline bool query_has_window(const struct query *query)
{
    return query->since_ns || query->until_ns;
}
