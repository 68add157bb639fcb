// perf_rings.h: one perf event on a process and all that it starts, with a buffer for each CPU.
#pragma once

#include "record/collector.h"

struct perf_ring {
    struct perf_event_mmap_page *page;
    size_t size; // Of its data.
    int cpu;
    size_t first_descriptor, end_descriptor; // Of the events that write to it.
    size_t waker;                            // In the session's.

    pthread_mutex_t lock; // Of its draining, and the rest.
    struct text record;   // One that wraps around the end of its buffer.
    uint64_t stack_top;   // The last that was found, of whichever thread.
    struct python_reader *python;
    struct ring_watcher *watcher;
};

struct perf_rings {
    struct session *session;
    struct perf_events events;
    ARRAY(int) descriptors;
    ARRAY(struct perf_ring) rings;
    atomic_bool watched;
    bool held;        // Its events are off until the first drain.
    const char *loss; // The reason given for records that the kernel dropped.
    void (*take)(const struct perf_rings *rings, struct perf_ring *ring,
                 const struct perf_record *record);
};

// Opens `attr` with buffers of `bytes` each. It starts with a launched program's exec; on an
// attached one at once, or with the first drain if it is `disabled`. On failure errno is the cause,
// which is EPERM or ENOMEM if the buffers are more than the user may lock, and `*too_large_out` is
// then set.
struct perf_rings *perf_rings_open(struct session *session, struct perf_event_attr attr,
                                   size_t bytes, bool *too_large_out);

// These two serve as a collector's `drain` and `stop`.
void perf_rings_drain(void *state);
void perf_rings_close(void *state);

void perf_ring_drain(struct perf_rings *rings, struct perf_ring *ring);

// Opens `session->task_rings`, unless it is open.
MUST_CHECK struct error *perf_follow_tasks(struct session *session);

// Says why perf_event_open has just failed, and what would help. `level` is the highest
// kernel.perf_event_paranoid that allows the event.
MUST_CHECK struct error *perf_refusal(const struct session *session, int level);
