#include "analysis/bench/ranking.h"

#include <math.h>

static bool is_fastest(const struct trial *wall)
{
    return wall->ruling == RULING_NONE;
}

static int by_time(const void *first, const void *second)
{
    const struct trial *a = first, *b = second;
    ORDER_BY(COMPARE(is_fastest(b), is_fastest(a)));
    return COMPARE(trial_median(a, SIDE_NEW), trial_median(b, SIDE_NEW));
}

static double factor_of(const struct trial *wall, double percent)
{
    return is_fastest(wall) ? 1 : 1 + percent / 100;
}

static atom describe_factor(const struct trial *wall)
{
    double factor = factor_of(wall, wall->change_pct);
    if (isnan(wall->low_pct))
        return atom_printf("%.2f", factor);
    return atom_printf("%.2f (%.2f to %.2f)", factor, factor_of(wall, wall->low_pct),
                       factor_of(wall, wall->high_pct));
}

static const char *verdict_of(const struct trial *wall)
{
    if (is_fastest(wall))
        return "fastest";
    if (trial_is_significant(wall))
        return "slower";
    return wall->ruling == RULING_UNCHANGED ? "as fast" : "inconclusive";
}

static struct value median_of(const trial_list *trials, const struct trial *wall,
                              const char *metric, enum unit unit)
{
    const struct trial *trial = find_trial(trials, wall->measure.benchmark, metric);
    return amount_value(unit, llround(trial_median(trial, SIDE_NEW)));
}

static void put_command(struct table *table, const trial_list *trials, const struct trial *wall)
{
    const struct readings *times = &wall->sides[SIDE_NEW];
    table_put(table, "rank", "#", count_value(table_rows(table) + 1));
    table_put(table, "command", "Command", atom_value(wall->measure.benchmark));
    table_put(table, "median_ns", NULL, exact_value(times->estimate.median));
    table_put(table, "low_ns", NULL, exact_value(times->estimate.low));
    table_put(table, "high_ns", NULL, exact_value(times->estimate.high));
    table_put(table, NULL, "Median", estimate_value(times->estimate, wall->measure.unit));
    table_put(table, "relative", NULL, real_value(UNIT_EXACT, factor_of(wall, wall->change_pct)));
    table_put(table, "relative_low", NULL, real_value(UNIT_EXACT, factor_of(wall, wall->low_pct)));
    table_put(table, "relative_high", NULL,
              real_value(UNIT_EXACT, factor_of(wall, wall->high_pct)));
    table_put(table, NULL, "Relative", figure_value(describe_factor(wall)));
    table_put(table, "p_value", NULL, real_value(UNIT_EXACT, wall->p));
    table_put(table, "verdict", "Verdict", text_value(verdict_of(wall)));
    table_put(table, "user_ns", "User", median_of(trials, wall, "user", UNIT_DURATION));
    table_put(table, "system_ns", "System", median_of(trials, wall, "system", UNIT_DURATION));
    table_put(table, "peak_rss_bytes", "Peak RSS", median_of(trials, wall, "peak_rss", UNIT_BYTES));
    table_put(table, "runs", "Runs", count_value(times->values.count));
    table_end_row(table);
}

void analyse_ranking(const struct bench_outcome *outcome, struct results *results)
{
    SCOPED(array_deinit) trial_list walls = {0}; // Their values are borrowed.
    ARRAY_EACH(trial, &outcome->trials)
        if (trial_is(trial, "wall"))
            ARRAY_PUSH(&walls, *trial);
    ARRAY_SORT(&walls, by_time);
    struct table *table = results->main = results_add(results, "ranking", "Ranking");
    put_command(table, &outcome->trials, &(struct trial){0});
    table_clear(table);
    ARRAY_EACH(wall, &walls)
        put_command(table, &outcome->trials, wall);
}
