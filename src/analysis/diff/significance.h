// significance.h: whether two sets of measurements differ by more than chance.
#pragma once

#include "analysis/statistics.h"

struct rank_test {
    double u;       // The smaller of the two U statistics; a tie counts a half.
    double p;       // Twice the smaller tail, at most 1.
    double least_p; // What lists of these lengths give when they do not overlap at all.
    double lean;    // Above 0 if the second list tends to be the larger, below 0 if the first does.
};

// The two-sided Mann-Whitney U test. It is exact, ties included, up to 50 values a side, and uses
// the normal approximation beyond. Neither list may be empty or hold a NaN.
struct rank_test rank_test(const real_list *a, const real_list *b);

// The test is of ranks, so it can be significant one way while the medians or means differ the
// other way, as when runs fall into a fast and a slow group. It is then no evidence of their
// `rise`.
static inline bool ranks_contradict(struct rank_test test, double rise)
{
    return test.lean * rise < 0;
}

// How often each of two sides had one value.
struct level {
    int64_t value;
    int64_t counts[2];
};

typedef ARRAY(struct level) level_list;

// The same test, by the normal approximation, on values that come counted. A value may be listed
// several times. `*second_is_larger_out` says which way the two differ. NaN if either is empty.
double counted_rank_test(const level_list *levels, bool *second_is_larger_out);

// The two-sided p of seeing `a` and `b` events, if each falls on the first side with probability
// `share`. Exact up to 10,000 events, and the normal approximation beyond.
double count_test(int64_t a, int64_t b, double share);

// The two-sided p of Student's `t` with that many degrees of freedom, at least 1.
double student_p(double t, size_t degrees);

// The two-sided p of Student's test with pooled variance. The lists need three values between them.
double t_test(const real_list *a, const real_list *b);
