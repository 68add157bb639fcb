// sonde summary: what is in the input, its top entries and findings.
#include "analysis/calls.h"
#include "analysis/heap/heap.h"
#include "analysis/io/io.h"
#include "analysis/stacks/top.h"
#include "cli/common.h"

static struct error *run_summary(const struct args *args)
{
    SCOPED(model_deinit) struct model model = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(load_operands(args, IO_NEEDS | CALLS_NEEDS | NEED_SAMPLES, &model, &results));
    struct census census = take_census(&model);
    table_end_row(begin_summary(&model, &census, &results));
    if (model.operations.count)
        analyse_calls(&model, &results)->people_limit = 10;
    if (model.heap.processes.count)
        summarise_heap(&model, &results);
    if (model.samples.count)
        summarise_samples(&model, &results);
    if (io_total(&model).count)
        analyse_findings(&model, &results);
    if (model.measurements.count)
        summarise_measurements(&model, &results);
    analyse_losses(&model, &results);
    return show_results(args, &results);
}

const struct verb summary_verb = {
    "summary",
    "INPUT...",
    "What is in the input, its top entries and findings",
    {preset_options, table_options, reading_options},
    run_summary,
};
