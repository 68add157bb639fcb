// sonde calls: operations by name.
#include "analysis/calls.h"
#include "cli/common.h"

static struct error *run_calls(const struct args *args)
{
    SCOPED(model_deinit) struct model model = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(load_operands(args, CALLS_NEEDS, &model, &results));
    if (!model.operations.count)
        return error_new("%s holds no calls or spans; `sonde summary` shows what it has",
                         atom_text(model.run.source));
    analyse_calls(&model, &results);
    return show_results(args, &results);
}

const struct verb calls_verb = {
    "calls",
    "INPUT...",
    "Operations by name: count, errors, time and percentiles",
    {table_options, reading_options},
    run_calls,
};
