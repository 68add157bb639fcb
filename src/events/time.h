// time.h: instants and stretches of time, in whole nanoseconds on the input's own clock.
#pragma once

#include "events/calls/tally.h"

// Readers refuse values outside these, so that no sum or difference of two overflows.
#define MIN_TIME_NS (-(INT64_C(1) << 60))
#define MAX_TIME_NS (INT64_C(1) << 62)
#define MAX_DURATION_NS (INT64_C(1) << 60)

#define NO_TIME INT64_MIN

static inline bool time_is_valid(int64_t start_ns, int64_t duration_ns)
{
    return start_ns >= MIN_TIME_NS && start_ns <= MAX_TIME_NS && duration_ns >= 0 &&
           duration_ns <= MAX_DURATION_NS;
}

struct span {
    int64_t start_ns, end_ns;
};

#define NO_SPAN ((struct span){NO_TIME, NO_TIME})

// Widens `*into` to hold `span`. Either may be NO_SPAN.
static inline void span_join(struct span *into, struct span span)
{
    if (into->start_ns == NO_TIME || (span.start_ns != NO_TIME && span.start_ns < into->start_ns))
        into->start_ns = span.start_ns;
    into->end_ns = max_i64(into->end_ns, span.end_ns);
}

// The part that both have. If there is none, its end is no later than its start.
static inline struct span span_overlap(struct span a, struct span b)
{
    return (struct span){max_i64(a.start_ns, b.start_ns), min_i64(a.end_ns, b.end_ns)};
}

// Whether the span, which may be empty, starts in the window or lasts into it.
static inline bool span_touches(struct span span, struct span window)
{
    return span.start_ns < window.end_ns &&
           (span.start_ns >= window.start_ns || span.end_ns > window.start_ns);
}

// The length of the span, or UNKNOWN.
static inline int64_t span_duration(struct span span)
{
    return span.start_ns == NO_TIME ? UNKNOWN : span.end_ns - span.start_ns;
}

static inline int64_t span_middle(struct span span)
{
    return span.start_ns + span_duration(span) / 2;
}

// Whether a call that starts no earlier than `outer` lies inside it. Times are rounded, so a call
// may stick out of its parent or into its neighbour: its middle decides.
static inline bool span_holds(struct span outer, struct span inner)
{
    return span_middle(inner) < outer.end_ns;
}
