#include "analysis/bench/judge.h"

#include "analysis/significance.h"

#include <math.h>

#define SETTLING_P 0.001
#define LEAST_RSS_BYTES (1 << 20) // Which pages of its files a process is handed varies by less.

enum {
    MOST_PAIRED = 200, // Values a side that go into the interval of a change.
};

const char *ruling_name(enum ruling ruling)
{
    static const char *const names[] = {"regressed", "improved", "inconclusive", "unchanged", NULL};
    return names[ruling];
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
            ARRAY_PUSH(trials, (struct trial){row->measure, .threshold_pct = threshold_pct});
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

// From the differences of all pairs, by the normal approximation to the rank test's bounds.
static void estimate_change(struct trial *trial)
{
    const real_list *a = &trial->sides[SIDE_BASE].values, *b = &trial->sides[SIDE_NEW].values;
    size_t m = min_size(a->count, MOST_PAIRED), n = min_size(b->count, MOST_PAIRED);
    SCOPED(array_deinit) real_list differences = {0};
    for (size_t i = 0; i < m; i++)
        for (size_t j = 0; j < n; j++)
            ARRAY_PUSH(&differences, b->items[j * b->count / n] - a->items[i * a->count / m]);
    double reach = fmin(0.5, 1.96 * sqrt((double)(m + n + 1) / (12 * (double)(m * n))));
    double base = trial->sides[SIDE_BASE].estimate.median;
    trial->low_pct = percent_change(base, base + quantile(&differences, 0.5 - reach));
    trial->high_pct = percent_change(base, base + quantile(&differences, 0.5 + reach));
}

static double spread(const struct readings *readings)
{
    return fmax(readings->stddev > 0 ? readings->stddev : NAN, sqrt(variance(&readings->values)));
}

// The number of runs behind a summary is unknown, so it counts as a single one.
static void test_summaries(struct trial *trial)
{
    double base = trial->sides[SIDE_BASE].estimate.median;
    double error = hypot(spread(&trial->sides[SIDE_BASE]), spread(&trial->sides[SIDE_NEW]));
    trial->p = erfc(fabs(trial_rise(trial)) / error / M_SQRT2);
    trial->low_pct = percent_change(base, base + trial_rise(trial) - 1.96 * error);
    trial->high_pct = percent_change(base, base + trial_rise(trial) + 1.96 * error);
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
    trial->low_pct = trial->high_pct = trial->p = trial->corrected_p = NAN;
    if (!base->values.count || !new->values.count || trial->measure.exact)
        return;
    struct rank_test ranks = rank_test(&base->values, &new->values);
    if (ranks.least_p > SIGNIFICANCE && (base->stddev > 0 || new->stddev > 0))
        return test_summaries(trial);
    if (base->values.count > 1 || new->values.count > 1)
        trial->p = ranks.p;
    if (ranks.least_p <= SIGNIFICANCE)
        estimate_change(trial);
}

static int by_metric_and_p(const void *first, const void *second)
{
    const struct trial *a = *(struct trial *const *)first, *b = *(struct trial *const *)second;
    return COMPARE(a->measure.metric, b->measure.metric) ?: COMPARE(a->p, b->p);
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
    if (trial_is_cpu(trial))
        least = fmax(trial_median(find_trial(trials, benchmark, "wall"), SIDE_BASE),
                     cpu_time(trials, benchmark, SIDE_BASE)) *
                trial->threshold_pct / 100;
    if (trial_is(trial, "peak_rss"))
        least = fmax(least, LEAST_RSS_BYTES);
    return isinf(trial->threshold_pct) ? INFINITY : least;
}

static enum ruling rule(const struct trial *trial, double least)
{
    if (!trial->sides[SIDE_BASE].values.count || !trial->sides[SIDE_NEW].values.count)
        return RULING_NONE;
    double rise = trial_rise(trial);
    bool large = rise != 0 && fabs(rise) >= least * (1 - 1e-9);
    bool real = trial->measure.exact || trial->corrected_p <= SIGNIFICANCE;
    if (large && real)
        return (rise > 0) == trial->measure.lower_is_better ? RULING_REGRESSED : RULING_IMPROVED;
    if (large)
        return RULING_INCONCLUSIVE;
    double reach = fmax(fabs(trial->low_pct), fabs(trial->high_pct)) / 100 *
                   fabs(trial_median(trial, SIDE_BASE));
    return real || isinf(least) || reach <= 2 * least || (rise == 0 && isnan(reach))
               ? RULING_UNCHANGED
               : RULING_INCONCLUSIVE;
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

void judge(trial_list *trials)
{
    ARRAY_EACH(trial, trials)
        test(trial);
    correct(trials);
    ARRAY_EACH(trial, trials)
        trial->ruling = rule(trial, least_effect(trials, trial));
    ARRAY_EACH(trial, trials)
        if (trial->ruling == RULING_REGRESSED && trial_is_cpu(trial) && is_a_trade(trials, trial))
            trial->ruling = RULING_INCONCLUSIVE;
}

bool trial_is_settled(const struct trial *trial, size_t benchmarks)
{
    if (trial->ruling == RULING_NONE || trial->measure.exact)
        return true;
    double near = fmin(fabs(trial->low_pct), fabs(trial->high_pct));
    double far = fmax(fabs(trial->low_pct), fabs(trial->high_pct));
    if (trial->ruling == RULING_UNCHANGED)
        return far <= trial->threshold_pct || trial_is_cpu(trial) || trial_is(trial, "peak_rss");
    if (trial->ruling == RULING_INCONCLUSIVE)
        return trial_is_cpu(trial);
    return trial->p * (double)benchmarks <= SETTLING_P && near >= trial->threshold_pct;
}
