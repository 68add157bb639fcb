// sink.h: where readers put what they read, be it a file, a stored run or another rank's totals.
//
// A sink serves one thread, and borrows what it is given for the call. Sinks do not fail; one that
// cannot keep up says so when it is finished.
#pragma once

#include "events/needs.h"
#include "events/rows.h"

struct sink {
    // The two that come by the million. The list may be NULL if its count is 0.
    void (*calls)(struct sink *sink, const struct call *calls, size_t count);
    void (*samples)(struct sink *sink, const struct sample *samples, size_t count);

    // Everything else, through the typed functions below. A sink ignores the kinds that it has no
    // use for. The one that gets a hit must get its instruction too.
    void (*row)(struct sink *sink, enum row_kind kind, const void *row);

    // Optional; see heap.h. The sink's own thread must feed and close what it returns, unless that
    // is NULL.
    struct heap_sink *(*heap)(struct sink *sink, const struct heap_facts *facts);

    struct log_part *log; // NULL unless single events are wanted.
    struct gpu_log *gpu;  // NULL without NEED_GPU.
};

#define X(KIND, name, tag)                                                   \
    static inline void sink_##name(struct sink *sink, const struct tag *row) \
    {                                                                        \
        sink->row(sink, ROW_##KIND, row);                                    \
    }
ROW_KINDS(X)
#undef X

// Whether it is worth working out the labels of a call that took this long.
bool sink_wants_labels(const struct sink *sink, int64_t duration_ns);
// The same for a call that is complete, which the filters can thus rule out too.
bool sink_wants_labels_of(const struct sink *sink, const struct call *call);

// Copies the detail, and gives the `detail` of its call, which may go to any sink of the same run.
uint64_t sink_keep_detail(struct sink *sink, const struct call_detail *detail);
