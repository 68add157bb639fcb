// chrome.h: Chrome's trace events. Threads decode them at once (events.c); they are then paired and
// nested in the file's order (reader.c).
#pragma once

#include "base/map.h"
#include "formats/json_source.h"

// An event that is a span, or one end of one.
struct chrome_span {
    struct call call;
    char phase; // X, B, E, b or e.
    bool nests; // It lies in its thread's tree.
    uint64_t id;
};

struct chrome_category {
    atom key, lower;
};

// What one thread has decoded. Times are not yet counted from `base_ns`.
struct chrome_events {
    ARRAY(struct chrome_span) spans;
    ARRAY(struct counter) counters;
    ARRAY(struct thread_name) threads;
    MAP(struct chrome_category) categories;
    int64_t base_ns; // 0 unless the file has said.
};

void chrome_decode(const struct source *source, void *events, const struct json_batch *batch,
                   const struct json *root);
void chrome_events_deinit(void *events);
