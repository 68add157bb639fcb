// sonde diff: what changed between two runs, or two sets of runs.
#include "analysis/bench/outcome.h"
#include "analysis/gate.h"
#include "analysis/summary.h"
#include "cli/common.h"

static const struct option options[] = {
    {"base", 0, "INPUT", "a run of the base; repeat it for several"},
    {"new", 0, "INPUT", "a run of the new version; likewise"},
    {"fail-above", 0, "RULE",
     "exit 3 if a row grows by more: [METRIC[:NAME]=]PERCENT%[,LEAST],\n"
     "such as 10% or time:read=20%,5ms; may be repeated; implies --strict"},
    {0},
};

struct sides {
    string_list inputs[SIDES];
};

static void sides_deinit(struct sides *sides)
{
    array_deinit(&sides->inputs[SIDE_BASE]);
    array_deinit(&sides->inputs[SIDE_NEW]);
}

// Operands stand in for the sides that no option gives.
static struct error *find_sides(const struct args *args, struct sides *sides)
{
    sides->inputs[SIDE_BASE] = args_all(args, "base");
    sides->inputs[SIDE_NEW] = args_all(args, "new");
    size_t used = 0, from_stdin = 0;
    for (enum side side = 0; side < SIDES; side++) {
        if (!sides->inputs[side].count && used < args->operands.count)
            ARRAY_PUSH(&sides->inputs[side], args->operands.items[used++]);
        ARRAY_EACH(input, &sides->inputs[side])
            from_stdin += strcmp(*input, "-") == 0;
    }
    if (used < args->operands.count || !sides->inputs[SIDE_BASE].count ||
        !sides->inputs[SIDE_NEW].count)
        return error_usage("diff needs BASE and NEW, or --base and --new before each of several "
                           "runs; see `sonde diff --help`");
    return from_stdin > 1 ? error_usage("only one run can come from standard input") : NULL;
}

static struct error *add_run(const struct args *args, enum side side, const char *input,
                             struct comparison *comparison, trial_list *trials,
                             struct results *results)
{
    struct load_options loading;
    TRY(args_load_options(args, COMPARISON_NEEDS, &loading));
    loading.strict |= args_flag(args, "fail-above");
    SCOPED(model_deinit) struct model model = {0};
    TRY(load_inputs(args, &(string_list){&input, 1, 1}, &loading, &model));
    if (!model.operations.count && !model.samples.count && !model.measurements.count)
        return error_new("%s holds no calls, spans or samples to compare", input);
    warn_of_losses(&model, side == SIDE_BASE ? "base" : "new", results);
    if (model.operations.count || model.samples.count)
        comparison_add(comparison, side, &model);
    trials_add(trials, side, &model.measurements, DEFAULT_THRESHOLD_PCT);
    return NULL;
}

static struct error *compare_benchmarks(const struct args *args, const struct comparison *others,
                                        struct bench_outcome *timed, struct results *results)
{
    if (others->runs[SIDE_BASE] || others->runs[SIDE_NEW])
        return error_new("results of benchmarks can be compared only with other such results");
    if (args_flag(args, "fail-above"))
        return error_usage(
            "to gate on results of benchmarks, import them and run `sonde bench --new latest`");
    judge(&timed->trials);
    analyse_trials(timed, true, results);
    return show_results(args, results);
}

static struct error *run_diff(const struct args *args)
{
    SCOPED(array_deinit) string_list texts = args_all(args, "fail-above");
    SCOPED(array_deinit) gate_rules rules = {0};
    ARRAY_EACH(text, &texts)
        TRY(gate_parse(*text, ARRAY_ADD(&rules)));
    SCOPED(sides_deinit) struct sides sides = {0};
    TRY(find_sides(args, &sides));

    SCOPED(results_deinit) struct results results = {0};
    SCOPED(comparison_deinit) struct comparison comparison = {0};
    SCOPED(bench_outcome_deinit)
    struct bench_outcome timed = {.names = {atom_of_string("base"), atom_of_string("New")}};
    for (enum side side = 0; side < SIDES; side++)
        ARRAY_EACH(input, &sides.inputs[side])
            TRY(add_run(args, side, *input, &comparison, &timed.trials, &results));
    if (timed.trials.count)
        return compare_benchmarks(args, &comparison, &timed, &results);
    SCOPED(changes_deinit) struct changes changes = {0};
    TRY(find_changes(&comparison, &results, &changes));

    struct error *gate = rules.count ? gate_check(&rules, &changes, &results) : NULL;
    if (gate && gate->status != EXIT_GATE)
        return gate;
    analyse_changes(&changes, &results);
    return error_first(show_results(args, &results), gate);
}

const struct verb diff_verb = {
    "diff",
    "BASE NEW",
    "What changed between two runs, and a gate on it",
    {options, table_options, reading_options},
    run_diff,
};
