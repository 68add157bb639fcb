// judge.h: whether a measure got worse, beyond noise and by enough to matter.
#pragma once

#include "analysis/bench/change_points.h"
#include "analysis/diff/comparison.h"

#define SIGNIFICANCE 0.05

#define COUNT_METRIC "instructions"
// The two counters differ in what they take for an instruction, so each has a unit of its own. That
// keeps their values apart in every comparison and history.
#define PROCESSOR_COUNT_UNIT "retired"
#define VALGRIND_COUNT_UNIT "count"
#define COUNT_THRESHOLD_PCT 0.5
#define WAITING_METRIC "waiting" // Beside a count: the wall time beyond the CPU time.

enum ruling {
    RULING_REGRESSED,
    RULING_IMPROVED,
    RULING_INCONCLUSIVE,
    RULING_UNCHANGED,
    RULING_NONE,    // There is no base.
    RULING_IGNORED, // Its threshold is off.
};

// NULL for RULING_NONE.
const char *ruling_name(enum ruling ruling);

struct readings {
    real_list values;
    double stddev;     // If the values are summaries of runs, the spread of those; else 0.
    real_list medians; // If several stored runs are pooled, the median of each.
    struct estimate estimate;
};

// One measure on both sides. `judge` fills in the estimates, and all that follows the threshold.
struct trial {
    struct measure measure;
    struct readings sides[SIDES];
    double threshold_pct; // Infinite if it is never to count.
    double least_change;  // In its unit: a smaller one does not count either.
    bool is_aside;        // A time beside a count: it fails a gate only on overwhelming evidence.

    double change_pct;
    double low, high;         // About a 95% interval of the rise; or NaN.
    double low_pct, high_pct; // The same, in percent of the base.
    double p, corrected_p;    // NaN without a test.
    bool is_contradicted;     // The ranks differ one way, and the medians the other.
    enum ruling ruling;
    bool undecided; // A regression is neither shown nor ruled out, so a gate must fail.
};

typedef ARRAY(struct trial) trial_list;

void trials_deinit(trial_list *trials);

// Adds each value to that side of its measure's trial, which is added if need be.
void trials_add(trial_list *trials, enum side side, const measurement_list *rows,
                double threshold_pct);

// NULL if there is none.
struct trial *find_trial(const trial_list *trials, atom benchmark, const char *metric);

// Each metric's p is corrected by Holm's method for the benchmarks that have that metric.
void judge(trial_list *trials);

// The fewest runs a side, and at least six, with which one of that many benchmarks can be
// significant.
int64_t least_runs(size_t benchmarks);

// Whether further runs are unlikely to change the ruling, even among that many benchmarks.
bool trial_is_settled(const struct trial *trial, size_t benchmarks);

// Whether the test bears out the difference of the medians.
static inline bool trial_is_significant(const struct trial *trial)
{
    return trial->corrected_p <= SIGNIFICANCE && !trial->is_contradicted;
}

static inline bool trial_is(const struct trial *trial, const char *metric)
{
    return slice_is(atom_slice(trial->measure.metric), metric);
}

// "processor" or "valgrind"; NULL if the measure is no count of instructions.
const char *counter_name(const struct measure *measure);

static inline bool trial_is_count(const struct trial *trial)
{
    return counter_name(&trial->measure);
}

// User or system time.
static inline bool trial_is_cpu(const struct trial *trial)
{
    return trial_is(trial, "user") || trial_is(trial, "system");
}

// 0 for NULL, and for a side without values.
static inline double trial_median(const struct trial *trial, enum side side)
{
    return trial && trial->sides[side].values.count ? trial->sides[side].estimate.median : 0;
}

static inline double trial_rise(const struct trial *trial)
{
    return trial_median(trial, SIDE_NEW) - trial_median(trial, SIDE_BASE);
}
