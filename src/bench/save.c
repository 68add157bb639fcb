// Stores what a bench found: a run for each side that was timed, and its profiles under it.
#include "base/units.h"
#include "bench/steps.h"

#include <math.h>

static void add_conclusions(const struct bench *bench, struct model *model)
{
    const struct bench_outcome *outcome = &bench->outcome;
    ARRAY_EACH(trial, &outcome->trials) {
        const struct measure *measure = &trial->measure;
        const struct account *account = find_account(outcome, trial);
        const struct stored_base *stored = MAP_FIND(&bench->bases, &measure->benchmark);
        atom commit = stored ? stored->run.commit : bench->runs[SIDE_BASE].commit;
        if (trial->ruling != RULING_NONE)
            ARRAY_PUSH(
                &model->judgements,
                (struct judgement){measure->benchmark, measure->metric, measure->unit,
                                   atom_of_string(ruling_name(trial->ruling)),
                                   trial->sides[SIDE_BASE].medians.count > 1 ? 0 : commit,
                                   account ? account->sentence : 0, trial_median(trial, SIDE_BASE),
                                   trial_median(trial, SIDE_NEW), trial->change_pct, trial->p});
    }
    ARRAY_EACH(cause, &outcome->causes)
        ARRAY_PUSH(&model->causes, *cause);
}

// UNKNOWN if the side measured nothing.
static int64_t save_timings(struct db *db, const struct bench *bench, enum side side)
{
    SCOPED(model_deinit)
    struct model model = {
        bench->runs[side], NO_SPAN, {.origin_ns = NO_TIME, .granularity_ns = SECOND}};
    model.run.source = atom_of_string("sonde bench");
    if (bench->suite->benchmarks.count == 1)
        model.run.command = bench->suite->benchmarks.items[0].command;
    ARRAY_EACH(trial, &bench->outcome.trials)
        ARRAY_EACH(value, &trial->sides[side].values)
            ARRAY_PUSH(&model.measurements, (struct measurement){trial->measure, *value, NAN});
    ARRAY_EACH(failure, &bench->outcome.failures)
        if (failure->side == side)
            losses_note(
                &model.losses, LOSS_WARNING,
                atom_text(atom_printf("benchmark %s failed: %s", atom_text(failure->benchmark),
                                      atom_text(failure->message))),
                1, NULL);
    if (side == SIDE_NEW)
        add_conclusions(bench, &model);
    return model.measurements.count ? database_save_run(db, &model, UNKNOWN) : UNKNOWN;
}

// A stored base takes new profiles only if it has none, so that they do not pile up under it.
static int64_t stored_parent(struct db *db, const struct bench *bench, atom benchmark)
{
    const struct stored_base *base = MAP_FIND(&bench->bases, &benchmark);
    int64_t parent = UNKNOWN;
    if (base)
        DB_EACH(row, db,
                "SELECT id FROM run WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM run WHERE "
                "parent_run_id = ?1 AND benchmark = ?2)",
                db_integer(base->run.id), db_atom(benchmark))
            parent = row_amount(row, 0);
    return parent;
}

static void save_all(struct db *db, void *argument)
{
    const struct bench *bench = argument;
    int64_t ids[SIDES] = {UNKNOWN, UNKNOWN};
    for (enum side side = bench->options->against ? SIDE_BASE : SIDE_NEW; side < SIDES; side++)
        ids[side] = save_timings(db, bench, side);
    ARRAY_EACH(profile, &bench->profiles)
        profile->model->run.parent_id =
            !profile->fresh ? UNKNOWN
            : profile->side == SIDE_BASE && !bench->options->against
                ? stored_parent(db, bench, profile->model->run.benchmark)
                : ids[profile->side];
    ARRAY_EACH(profile, &bench->profiles)
        if (profile->model->run.parent_id != UNKNOWN)
            database_save_run(db, profile->model, UNKNOWN);
}

static void prune(struct db *db, void *argument)
{
    database_keep_profiles(db, ((const struct bench *)argument)->suite->kept_profiles);
}

struct error *bench_save(const struct bench *bench)
{
    if (!bench->outcome.trials.count)
        return NULL;
    TRY(error_wrap(database_add(bench->options->database, save_all, (void *)bench),
                   "nothing was stored"));
    if (!bench->profiles.count)
        return NULL;
    SCOPED(database_close) struct db db = {0};
    TRY(database_open_to_change(&db, bench->options->database));
    return database_change(&db, prune, (void *)bench);
}
