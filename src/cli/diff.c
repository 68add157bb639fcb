// sonde diff: what changed between two runs.
#include "analysis/diff.h"
#include "analysis/summary.h"
#include "cli/common.h"

static struct error *load_side(const struct args *args, size_t operand, const char *side,
                               struct model *model_out, struct results *results)
{
    struct load_options options;
    TRY(args_load_options(args, 0, &options));
    const string_list input = {&args->operands.items[operand], 1, 1};
    TRY(load_inputs(args, &input, &options, model_out));
    if (!model_out->operations.count)
        return error_new("%s holds no calls or spans to compare", input.items[0]);
    warn_of_losses(model_out, side, results);
    return NULL;
}

static struct error *run_diff(const struct args *args)
{
    if (args->operands.count != 2)
        return error_usage("diff needs two inputs, BASE and NEW; see `sonde diff --help`");
    SCOPED(model_deinit) struct model base = {0}, new = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(load_side(args, 0, "base", &base, &results));
    TRY(load_side(args, 1, "new", &new, &results));
    analyse_changes(&base, &new, &results);
    return show_results(args, &results);
}

const struct verb diff_verb = {
    "diff", "BASE NEW", "What changed between two runs", {table_options, reading_options}, run_diff,
};
