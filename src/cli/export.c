// sonde export: a run in another tool's format.
#include "cli/export.h"

#include "cli/profile.h"
#include "formats/pprof/write.h"
#include "render/folded.h"
#include "render/output.h"

static const struct option common_options[] = {
    {"to", 0, "folded|pprof|chrome|allocations", "the format to write"},
    {"output", 'o', "FILE", "write to this file"},
    {0},
};

static const struct option folded_options[] = {
    {"pid", 0, NULL, "folded: add the process id to each thread's name"},
    {"tid", 0, NULL, "folded: add the process and thread ids"},
    {"kernel", 0, NULL, "folded: mark kernel functions with _[k]"},
    {"jit", 0, NULL, "folded: mark JIT-compiled functions with _[j]"},
    {"all", 0, NULL, "folded: both --kernel and --jit"},
    {"inlined", 0, NULL, "folded: mark inlined functions with _[i]"},
    {"addrs", 0, NULL, "folded: show the address of each unknown function"},
    {"strip-hex", 0, NULL, "folded: replace each 0x1234 in a name by 0x..."},
    {"base", 0, "INPUT", "folded: write two columns, this run's first"},
    {"normalize", 0, NULL, "folded: scale the first column to the total of the second"},
    {0},
};

static const struct option allocation_options[] = {
    {"format", 0, "csv|json", "allocations: CSV (default), or JSON lines"},
    {0},
};

struct error *export_events(const struct args *args, const struct load_options *options,
                            struct event_sink *events)
{
    struct sink *sink = &events->sink;
    TRY(read_events(&args->operands,
                    &(struct read_options){options->format, NULL, 1, &sink, NEED_FILES}));
    return options->strict ? losses_refuse_damage(&events->losses) : NULL;
}

void export_warn(const struct args *args, const struct event_sink *events)
{
    SCOPED(results_deinit) struct results results = {0};
    ARRAY_EACH(loss, &events->losses)
        if (loss->severity != LOSS_REPAIRED)
            results_warn(&results, "%s", loss_describe(loss));
    show_warnings(args, &results);
}

static struct error *export_folded(const struct args *args)
{
    SCOPED(profile_deinit) struct profile profile = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(profile_load(&profile, args, 0, &results));
    profile_warn_of_choice(&profile, args, &results);
    struct tree_options shape = args_tree_options(args);
    bool all = args_flag(args, "all");
    shape.naming.folded = true;
    shape.naming.marks = (all || args_flag(args, "kernel") ? FRAME_KERNEL : 0) |
                         (all || args_flag(args, "jit") ? FRAME_JIT : 0) |
                         (args_flag(args, "inlined") ? FRAME_INLINED : 0);
    SCOPED(tree_deinit) struct call_tree tree;
    tree_init(&tree, &profile.metric, profile.compared ? &profile.base : NULL, &shape);

    SCOPED(output_deinit) struct output output = {0};
    TRY(output_open(&output, args_text(args, "output")));
    render_folded(&tree,
                  !profile.compared              ? ONE_COLUMN
                  : args_flag(args, "normalize") ? NORMALISED_COLUMNS
                                                 : TWO_COLUMNS,
                  output.file);
    TRY(output_commit(&output));
    show_warnings(args, &results);
    return NULL;
}

static struct error *export_pprof(const struct args *args)
{
    TRY(refuse_terminal(args, "a pprof profile"));
    if (args_flag(args, "weight"))
        return error_usage("--weight is not for --to pprof, which holds both counts and values");
    SCOPED(profile_deinit) struct profile profile = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(profile_load(&profile, args, 0, &results));
    SCOPED(array_deinit) pprof_metrics metrics = {0};
    ARRAY_EACH(metric, &profile.metrics) {
        bool chosen = metric->rows == profile.metric.rows;
        if (!chosen && args_flag(args, "metric"))
            continue;
        ARRAY_PUSH(&metrics, (struct pprof_metric){metric->rows, metric->end,
                                                   metric_has_samples(metric), chosen});
        if (metric->fractional)
            results_warn(&results, "pprof holds whole numbers, so the counts of %s are rounded",
                         atom_slice(metric->name).data);
    }
    SCOPED(output_deinit) struct output output = {0};
    TRY(output_open(&output, args_text(args, "output")));
    TRY(pprof_write(&profile.model, &metrics, output.file));
    TRY(output_commit(&output));
    show_warnings(args, &results);
    return NULL;
}

static const struct target {
    const char *name;
    struct error *(*run)(const struct args *args);
    const struct option *foreign[4]; // The options that mean nothing to it.
} targets[] = {
    {"folded", export_folded, {allocation_options}},
    {"pprof", export_pprof, {folded_options, allocation_options}},
    {"chrome", export_chrome, {folded_options, allocation_options, profile_options, heap_options}},
    {"allocations", export_allocations, {folded_options, profile_options, heap_options}},
};

static struct error *run_export(const struct args *args)
{
    for (const struct target *target = targets; target < targets + COUNT_OF(targets); target++) {
        if (!args_is(args, "to", target->name))
            continue;
        for (size_t i = 0; i < COUNT_OF(target->foreign); i++)
            for (const struct option *option = target->foreign[i]; option && option->name; option++)
                if (args_flag(args, option->name))
                    return error_usage("--%s is not for --to %s", option->name, target->name);
        return target->run(args);
    }
    return error_usage("export needs --to, with one of %s", common_options[0].value);
}

const struct verb export_verb = {
    "export",
    "INPUT...",
    "Write a run in another tool's format",
    {common_options, folded_options, allocation_options, profile_options, heap_options,
     reading_options},
    run_export,
};
