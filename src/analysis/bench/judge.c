#include "analysis/bench/judge.h"

#include "analysis/diff/significance.h"

#include <math.h>

#define SETTLING_P 0.001
#define LEAST_RSS_BYTES (1 << 20) // Which pages of its files a process is handed varies by less.

enum {
    MAX_PAIRED = 200, // Values a side that go into the interval of a change.
};

const char *ruling_name(enum ruling ruling)
{
    static const char *const names[] = {[RULING_REGRESSED] = "regressed",
                                        [RULING_IMPROVED] = "improved",
                                        [RULING_INCONCLUSIVE] = "inconclusive",
                                        [RULING_UNCHANGED] = "unchanged",
                                        [RULING_IGNORED] = "ignored"};
    return names[ruling];
}

const char *counter_name(const struct measure *measure)
{
    if (!slice_is(atom_slice(measure->metric), COUNT_METRIC))
        return NULL;
    if (slice_is(atom_slice(measure->unit), PROCESSOR_COUNT_UNIT))
        return "processor";
    return slice_is(atom_slice(measure->unit), VALGRIND_COUNT_UNIT) ? "valgrind" : NULL;
}

void trials_deinit(trial_list *trials)
{
    ARRAY_EACH(trial, trials) {
        for (enum side side = 0; side < SIDES; side++) {
            array_deinit(&trial->sides[side].values);
            array_deinit(&trial->sides[side].medians);
        }
    }
    array_deinit(trials);
}

void trials_add(trial_list *trials, enum side side, const measurement_list *rows,
                double threshold_pct)
{
    size_t at = 0;
    ARRAY_EACH(row, rows) {
        if (row == rows->items || measure_compare(&row->measure, &row[-1].measure) != 0)
            for (at = 0; at < trials->count &&
                         measure_compare(&trials->items[at].measure, &row->measure) != 0;)
                at++;
        if (at == trials->count)
            ARRAY_PUSH(trials,
                       (struct trial){.measure = row->measure, .threshold_pct = threshold_pct});
        struct readings *readings = &trials->items[at].sides[side];
        ARRAY_PUSH(&readings->values, row->value);
        readings->stddev = fmax(readings->stddev, row->stddev);
    }
}

struct trial *find_trial(const trial_list *trials, atom benchmark, const char *metric)
{
    ARRAY_EACH(trial, trials)
        if (trial->measure.benchmark == benchmark && trial_is(trial, metric))
            return trial;
    return NULL;
}

int64_t least_runs(size_t benchmarks)
{
    int64_t runs = 6;
    for (double ways = 924; 2 / ways > SIGNIFICANCE / (double)benchmarks; runs++) // 12 choose 6.
        ways *= (double)(2 * (2 * runs + 1)) / (double)(runs + 1);
    return runs;
}

// From the differences of all pairs, by the normal approximation to the rank test's bounds. Where
// runs fall into groups, the medians can differ by more or less than that, so it reaches to them
// too.
static void estimate_change(struct trial *trial)
{
    const real_list *a = &trial->sides[SIDE_BASE].values, *b = &trial->sides[SIDE_NEW].values;
    size_t m = min_size(a->count, MAX_PAIRED), n = min_size(b->count, MAX_PAIRED);
    SCOPED(array_deinit) real_list differences = {0};
    for (size_t i = 0; i < m; i++)
        for (size_t j = 0; j < n; j++)
            ARRAY_PUSH(&differences, b->items[j * b->count / n] - a->items[i * a->count / m]);
    double pairs = (double)(m * n);
    double outside = pairs / 2 - 1.96 * sqrt(pairs * (double)(m + n + 1) / 12) - 0.5;
    double tail = floor(fmax(outside, 0)) / (pairs - 1);
    trial->low = fmin(quantile(&differences, tail), trial_rise(trial));
    trial->high = fmax(quantile(&differences, 1 - tail), trial_rise(trial));
}

static double spread(const struct readings *readings)
{
    return fmax(readings->stddev > 0 ? readings->stddev : NAN, sqrt(variance(&readings->values)));
}

// The number of runs behind a summary is unknown, so it counts as a single one.
static void test_summaries(struct trial *trial)
{
    double error = hypot(spread(&trial->sides[SIDE_BASE]), spread(&trial->sides[SIDE_NEW]));
    trial->p = erfc(fabs(trial_rise(trial)) / error / M_SQRT2);
    trial->low = trial_rise(trial) - 1.96 * error;
    trial->high = trial_rise(trial) + 1.96 * error;
}

static void test(struct trial *trial)
{
    struct readings *base = &trial->sides[SIDE_BASE], *new = &trial->sides[SIDE_NEW];
    for (struct readings *side = base; side <= new; side++) {
        side->estimate = estimate_median(&side->values);
        if (side->medians.count)
            side->estimate.median = estimate_median(&side->medians).median;
    }
    trial->change_pct = percent_change(base->estimate.median, new->estimate.median);
    trial->low = trial->high = trial->p = trial->corrected_p = NAN;
    trial->is_contradicted = false;
    if (!base->values.count || !new->values.count || trial->measure.exact)
        return;
    struct rank_test ranks = rank_test(&base->values, &new->values);
    if (ranks.least_p > SIGNIFICANCE && (base->stddev > 0 || new->stddev > 0))
        return test_summaries(trial);
    if (base->values.count > 1 || new->values.count > 1)
        trial->p = ranks.p;
    trial->is_contradicted = ranks.p <= SIGNIFICANCE && ranks_contradict(ranks, trial_rise(trial));
    if (ranks.least_p <= SIGNIFICANCE)
        estimate_change(trial);
}

static int by_metric_and_p(const void *first, const void *second)
{
    const struct trial *a = *(struct trial *const *)first, *b = *(struct trial *const *)second;
    ORDER_BY(COMPARE(a->measure.metric, b->measure.metric));
    return COMPARE(a->p, b->p);
}

static void correct(trial_list *trials)
{
    SCOPED(array_deinit) ARRAY(struct trial *) tested = {0};
    ARRAY_EACH(trial, trials)
        if (!isnan(trial->p))
            ARRAY_PUSH(&tested, trial);
    ARRAY_SORT(&tested, by_metric_and_p);
    for (size_t start = 0, end = 0; start < tested.count; start = end) {
        while (end < tested.count &&
               tested.items[end]->measure.metric == tested.items[start]->measure.metric)
            end++;
        double highest = 0;
        for (size_t i = start; i < end; i++) {
            highest = fmax(highest, (double)(end - i) * tested.items[i]->p);
            tested.items[i]->corrected_p = fmin(1, highest);
        }
    }
}

static double cpu_time(const trial_list *trials, atom benchmark, enum side side)
{
    return trial_median(find_trial(trials, benchmark, "user"), side) +
           trial_median(find_trial(trials, benchmark, "system"), side);
}

// The least change that counts, in its unit. The kernel divides CPU time into user and
// system by its ticks, so a small part swings widely: each is held against the whole run.
static double least_effect(const trial_list *trials, const struct trial *trial)
{
    atom benchmark = trial->measure.benchmark;
    double base = fabs(trial_median(trial, SIDE_BASE)), least = base * trial->threshold_pct / 100;
    if (trial_is_cpu(trial) || (trial->is_aside && trial_is(trial, WAITING_METRIC)))
        least = fmax(trial_median(find_trial(trials, benchmark, "wall"), SIDE_BASE),
                     cpu_time(trials, benchmark, SIDE_BASE)) *
                trial->threshold_pct / 100;
    if (trial_is(trial, "peak_rss"))
        least = fmax(least, LEAST_RSS_BYTES);
    return fmax(least, trial->least_change);
}

// False for NaN.
static bool is_below(double change, double least)
{
    return change < least || change <= 0;
}

static bool never_varies(const struct trial *trial)
{
    for (enum side side = 0; side < SIDES; side++)
        ARRAY_EACH(value, &trial->sides[side].values)
            if (*value != trial_median(trial, SIDE_BASE) || trial->sides[side].stddev > 0)
                return false;
    return true;
}

static enum ruling rule(const struct trial *trial, double least)
{
    if (!trial->sides[SIDE_BASE].values.count || !trial->sides[SIDE_NEW].values.count)
        return RULING_NONE;
    if (isinf(trial->threshold_pct))
        return RULING_IGNORED;
    double rise = trial_rise(trial);
    bool large = rise != 0 && fabs(rise) >= least * (1 - 1e-9);
    bool real = trial->measure.exact || trial_is_significant(trial);
    if (large && real)
        return (rise > 0) == trial->measure.lower_is_better ? RULING_REGRESSED : RULING_IMPROVED;
    if (large)
        return RULING_INCONCLUSIVE;
    bool ruled_out = is_below(trial->high, least) && is_below(-trial->low, least);
    return ruled_out || trial->measure.exact || never_varies(trial) ? RULING_UNCHANGED
                                                                    : RULING_INCONCLUSIVE;
}

// CPU time is too coarse to be ruled on in a short run, so it blocks a gate only in the wall time's
// absence.
static bool is_undecided(const trial_list *trials, const struct trial *trial)
{
    if (trial->ruling != RULING_INCONCLUSIVE || trial->is_aside)
        return false;
    const struct trial *wall = find_trial(trials, trial->measure.benchmark, "wall");
    if (trial_is_cpu(trial) && wall && isfinite(wall->threshold_pct))
        return false;
    double worst = trial->measure.lower_is_better ? trial->high : -trial->low;
    double seen = trial->measure.lower_is_better ? trial_rise(trial) : -trial_rise(trial);
    double least = least_effect(trials, trial);
    return !is_below(worst, least) || !is_below(seen, least);
}

// More CPU time that buys less wall time, or that only moved between user and system, is no loss.
static bool is_a_trade(const trial_list *trials, const struct trial *trial)
{
    atom benchmark = trial->measure.benchmark;
    const struct trial *wall = find_trial(trials, benchmark, "wall");
    return (wall && wall->ruling == RULING_IMPROVED) ||
           cpu_time(trials, benchmark, SIDE_NEW) - cpu_time(trials, benchmark, SIDE_BASE) <
               least_effect(trials, trial);
}

// Counts are blind to the kernel and to waiting, so they do not clear a benchmark whose time rose.
static void rule_beside_count(trial_list *trials, struct trial *time)
{
    if (time->ruling > RULING_IMPROVED)
        return;
    double near = fmin(fabs(time->low), fabs(time->high));
    if (!(time->corrected_p <= SETTLING_P && near >= least_effect(trials, time)))
        time->ruling = RULING_INCONCLUSIVE;
    struct trial *count = find_trial(trials, time->measure.benchmark, COUNT_METRIC);
    if (time->ruling == RULING_REGRESSED && count && count->ruling == RULING_UNCHANGED)
        count->ruling = RULING_INCONCLUSIVE;
}

void judge(trial_list *trials)
{
    ARRAY_EACH(trial, trials)
        test(trial);
    correct(trials);
    ARRAY_EACH(trial, trials) {
        double base = trial_median(trial, SIDE_BASE);
        trial->low_pct = percent_change(base, base + trial->low);
        trial->high_pct = percent_change(base, base + trial->high);
        trial->ruling = rule(trial, least_effect(trials, trial));
        trial->undecided = is_undecided(trials, trial);
    }
    ARRAY_EACH(trial, trials)
        if (trial->ruling == RULING_REGRESSED && trial_is_cpu(trial) && is_a_trade(trials, trial))
            trial->ruling = RULING_INCONCLUSIVE;
    ARRAY_EACH(trial, trials)
        if (trial->is_aside)
            rule_beside_count(trials, trial);
}

bool trial_is_settled(const struct trial *trial, size_t benchmarks)
{
    if (trial->ruling == RULING_NONE || trial->ruling == RULING_IGNORED || trial->measure.exact)
        return true;
    double near = fmin(fabs(trial->low_pct), fabs(trial->high_pct));
    if (trial->ruling == RULING_UNCHANGED)
        return true;
    if (trial->ruling == RULING_INCONCLUSIVE)
        return !trial->undecided && !trial_is(trial, "wall");
    return trial->p * (double)benchmarks <= SETTLING_P && !(near < trial->threshold_pct);
}
