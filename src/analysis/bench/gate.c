#include "analysis/bench/gate.h"

#include <math.h>

static atom explain_doubt(const struct trial *trial)
{
    const char *metric = atom_slice(trial->measure.metric).data;
    size_t base = trial->sides[SIDE_BASE].values.count, new = trial->sides[SIDE_NEW].values.count;
    if (isnan(trial->low))
        return atom_printf("%zu and %zu runs are too few to judge %s; make 6 or more a side", base,
                           new, metric);
    if (!isfinite(trial->low_pct))
        return atom_printf("%s may have risen from 0; make more runs", metric);
    if (trial->is_contradicted)
        return atom_printf("the median of %s changed by %+.1f%%, but most runs changed the other "
                           "way; make more runs, or quieten the machine",
                           metric, trial->change_pct);
    if (trial->p <= SIGNIFICANCE && trial->corrected_p > SIGNIFICANCE &&
        fabs(trial->change_pct) >= trial->threshold_pct)
        return atom_printf("%s changed by %+.1f%%, but among this many benchmarks %zu runs are too "
                           "few to tell that from chance; make more runs",
                           metric, trial->change_pct, new);
    return atom_printf("%s changed by between %+.1f%% and %+.1f%%, which does not rule out the "
                       "threshold of %g%%; make more runs, quieten the machine, or raise the "
                       "threshold",
                       metric, trial->low_pct, trial->high_pct, trial->threshold_pct);
}

void add_trial_doubts(struct bench_outcome *outcome)
{
    ARRAY_EACH(trial, &outcome->trials)
        if (trial->undecided)
            ARRAY_PUSH(&outcome->doubts, (struct doubt){.benchmark = trial->measure.benchmark,
                                                        .metric = trial->measure.metric,
                                                        .reason = explain_doubt(trial)});
}

struct sighting {
    atom key;
    bool compared, gated;
    enum side side;
};

void add_one_sided_doubts(struct bench_outcome *outcome)
{
    SCOPED(map_deinit) MAP(struct sighting) benchmarks = {0};
    ARRAY_EACH(trial, &outcome->trials) {
        struct sighting *seen = MAP_GET(&benchmarks, &trial->measure.benchmark);
        seen->compared |= trial->ruling != RULING_NONE;
        seen->gated |= isfinite(trial->threshold_pct);
        seen->side = trial->sides[SIDE_NEW].values.count ? SIDE_NEW : SIDE_BASE;
    }
    ARRAY_EACH(seen, &benchmarks)
        if (seen->gated && !seen->compared)
            ARRAY_PUSH(
                &outcome->doubts,
                (struct doubt){.benchmark = seen->key,
                               .reason = atom_printf("only the %s side has it; measure it on both, "
                                                     "or name the others in the rule",
                                                     seen->side == SIDE_NEW ? "new" : "base")});
}

struct error *outcome_status(const struct bench_outcome *outcome)
{
    if (outcome->steps.count)
        return error_silent(EXIT_GATE);
    ARRAY_EACH(trial, &outcome->trials)
        if (trial->ruling == RULING_REGRESSED && !outcome->is_ranking)
            return error_silent(EXIT_GATE);
    ARRAY_EACH(failure, &outcome->failures)
        if (!failure->allowed)
            return error_new("%s failed%s: %s", atom_text(failure->benchmark),
                             failure->side == SIDE_BASE ? " on the base" : "",
                             atom_text(failure->message));
    if (!outcome->doubts.count)
        return NULL;
    const struct doubt *first = outcome->doubts.items;
    return error_new("cannot judge %s: %s", atom_text(first->benchmark), atom_text(first->reason));
}
