// Takes the base, or both sides, from the database.
#include "bench/pattern.h"
#include "bench/steps.h"

#include <inttypes.h>
#include <math.h>

atom describe_run(const struct run *run, const char *name)
{
    const char *commit = atom_text(run->commit);
    name = name ?: atom_text(run->label ?: run->branch);
    if (name && commit && strncmp(name, commit, strlen(name)) == 0 && strlen(name) >= 4)
        name = NULL;
    SCOPED(text_deinit) struct text text = {0};
    if (name && commit)
        text_printf(&text, "%s (%.7s)", name, commit);
    else if (name || commit)
        text_printf(&text, name ? "%s" : "%.7s", name ?: commit);
    if (run->dirty > 0)
        text_printf(&text, " with uncommitted edits (dirty)");
    if (run->id != UNKNOWN)
        text_printf(&text, "%srun %" PRId64, text.count ? ", " : "", run->id);
    return atom_of_string(text.items ?: "This run");
}

static double stored_threshold(const struct suite *suite, const struct measure *measure)
{
    ARRAY_EACH(benchmark, &suite->benchmarks)
        if (benchmark->name == measure->benchmark)
            return threshold_for(&benchmark->settings.thresholds, measure->metric);
    return threshold_for(&suite->settings.thresholds, measure->metric);
}

void add_stored_trials(struct bench *bench, const measurement_list *rows)
{
    SCOPED(array_deinit) measurement_list chosen = {0};
    ARRAY_EACH(row, rows)
        if (measure_matches(&row->measure, bench->options->filter))
            ARRAY_PUSH(&chosen, *row);
    trials_add(&bench->outcome.trials, SIDE_NEW, &chosen, DEFAULT_THRESHOLD_PCT);
    ARRAY_EACH(trial, &bench->outcome.trials)
        trial->threshold_pct = stored_threshold(bench->suite, &trial->measure);
}

// Adds one run's values of the trial's measure, and returns their median; NaN if it has none.
// A run that was asked for by name counts even if its command was another.
static double add_base(struct bench *bench, struct trial *trial, const measurement_list *rows,
                       bool named)
{
    struct readings *base = &trial->sides[SIDE_BASE];
    size_t before = base->values.count;
    ARRAY_EACH(row, rows) {
        struct measure measure = row->measure;
        measure.command = named ? trial->measure.command : measure.command;
        if (measure_compare(&measure, &trial->measure) != 0)
            continue;
        if (measure.command != row->measure.command)
            warn_of(bench,
                    error_new("%s ran another command in the base: %s",
                              atom_text(measure.benchmark), atom_slice(row->measure.command).data));
        ARRAY_PUSH(&base->values, row->value);
        base->stddev = fmax(base->stddev, row->stddev);
    }
    if (base->values.count == before)
        return NAN;
    double found =
        estimate_median(&(real_list){base->values.items + before, base->values.count - before, 0})
            .median;
    ARRAY_PUSH(&base->medians, found);
    return found;
}

// Returns whether it gave any trial a base.
static bool add_run(struct bench *bench, struct db *db, const struct run *run, bool named)
{
    SCOPED(array_deinit) measurement_list rows = {0};
    database_measurements(db, run->id, &rows);
    bool used = false;
    ARRAY_EACH(trial, &bench->outcome.trials) {
        if ((int64_t)trial->sides[SIDE_BASE].medians.count >= bench->options->last)
            continue;
        double found = add_base(bench, trial, &rows, named);
        if (isnan(found))
            continue;
        used = true;
        // The latest run stands for the base, unless it is itself much like the new one.
        bool added;
        struct stored_base *base = MAP_PUT(&bench->bases, &trial->measure.benchmark, &added);
        double distance =
            fabs(percent_change(found, estimate_median(&trial->sides[SIDE_NEW].values).median));
        if (added ||
            (trial_is(trial, "wall") && !base->differs && distance >= trial->threshold_pct))
            *base = (struct stored_base){
                base->key, *run, trial_is(trial, "wall") && distance >= trial->threshold_pct};
    }
    return used;
}

static bool lacks_a_base(const struct bench *bench)
{
    ARRAY_EACH(trial, &bench->outcome.trials)
        if ((int64_t)trial->sides[SIDE_BASE].medians.count < bench->options->last)
            return true;
    return false;
}

static bool may_be_base(const struct bench *bench, const struct run *run, const struct run *named)
{
    const struct run *new = &bench->runs[SIDE_NEW];
    const char *selector = bench->options->base;
    if (run->dirty > 0 || run->host != new->host || run->id == new->id)
        return false;
    if (!selector)
        return new->id == UNKNOWN || run->id < new->id;
    return run->id < named->id &&
           (!slice_starts_with(slice_of(selector), "label=") || run->label == named->label);
}

struct error *load_baseline(struct bench *bench, struct db *db)
{
    struct run first = UNKNOWN_RUN, named = UNKNOWN_RUN;
    int64_t used = 0;
    if (bench->options->base) {
        TRY(history_find_run(db, bench->options->base, &named));
        if (named.host != bench->runs[SIDE_NEW].host)
            warn_of(bench, error_new("the base was measured on another host, %s",
                                     atom_text(named.host) ?: "which is unknown"));
        used = add_run(bench, db, &named, true);
        first = named;
        if (!used && bench->outcome.trials.count)
            warn_of(bench,
                    error_new("run \"%s\" has none of these benchmarks", bench->options->base));
    }
    SCOPED(array_deinit) run_list runs = {0};
    if (!bench->options->base || bench->options->last > 1)
        TRY(history_runs(db, &runs));
    for (size_t i = runs.count; i > 0 && lacks_a_base(bench); i--) {
        const struct run *run = &runs.items[i - 1];
        if (may_be_base(bench, run, &named) && add_run(bench, db, run, false) && !used++)
            first = *run;
    }
    if (used == 1)
        bench->outcome.names[SIDE_BASE] = describe_run(&first, NULL);
    else if (used)
        bench->outcome.names[SIDE_BASE] =
            bench->options->last > 1 ? atom_printf("the median of %" PRId64 " stored runs",
                                                   min_i64(used, bench->options->last))
                                     : atom_of_string("each benchmark's latest stored run");
    else if (runs.count > !bench->live)
        warn_of(bench, error_new("no earlier run of a clean tree has these commands on this host, "
                                 "so there is no base"));
    return error_take(&db->error);
}
