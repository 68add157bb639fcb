// sonde top: functions, lines or modules by self and total.
#include "analysis/stacks/top.h"
#include "cli/profile.h"

static const struct option options[] = {
    {"by", 0, "function|line|module", "what a row is (default: function)"},
    {"sort", 0, "self|total", "which comes first (default: self)"},
    {"function", 0, "NAME", "only this function, with its callers and callees"},
    {0},
};

static struct error *run_top(const struct args *args)
{
    struct top_options top = {(enum grouping)args_choice(args, "by"),
                              args_is(args, "sort", "total"), args_text(args, "function")};
    if (top.function && top.grouping == BY_MODULE)
        return error_usage("--function cannot go with --by module; --focus selects its stacks");
    SCOPED(profile_deinit) struct profile profile = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(profile_load(&profile, args, 0, &results));
    profile.compared = false;
    profile_warn_of_choice(&profile, args, &results);
    TRY(analyse_top(&profile.metric, &top, &results));
    analyse_metrics(&profile.metrics, &results)->on_request = true;
    return show_results(args, &results);
}

const struct verb top_verb = {
    "top",
    "INPUT...",
    "Functions, lines or modules by self and total",
    {options, profile_options, heap_options, table_options, reading_options},
    run_top,
};
