// sonde calls: operations by name.
#include "analysis/calls.h"
#include "analysis/summary.h"
#include "cli/common.h"

static const struct option options[] = {
    {"by", 0, "WHAT,...", "a row for each name, category, kind, service, process or file"},
    {"sort", 0, CALL_ORDERS, "the order of the rows (default: time)"},
    {"name", 0, "LIST", "only these calls; shell patterns, and !LIST for all others"},
    {"category", 0, "LIST", "only these categories, such as syscall, span or posix"},
    {"kind", 0, "LIST", "only read, write, metadata, sync, process, ipc or other"},
    {"service", 0, "LIST", "only the spans of these services"},
    {"file", 0, "LIST", "only the calls on these paths"},
    {"failed", 0, NULL, "only the rows that have errors"},
    {0},
};

static struct error *parse_by(const char *text, unsigned *by_out)
{
    for (struct slice rest = slice_of(text ?: ""), word; slice_split(&rest, ',', &word);) {
        unsigned found = 0, bit = 1;
        for (struct slice known = slice_of(CALL_DIMENSIONS), name; slice_split(&known, ',', &name);
             bit *= 2)
            found |= atom_of(name) == atom_of(word) ? bit : 0;
        if (!found)
            return error_usage("--by cannot be \"%.*s\"; give any of " CALL_DIMENSIONS,
                               (int)word.size, word.data);
        *by_out |= found;
    }
    return NULL;
}

static struct error *run_calls(const struct args *args)
{
    struct calls_view view = {
        .order = (enum call_order)args_choice(args, "sort"),
        .name = args_text(args, "name"),
        .category = args_text(args, "category"),
        .kind = args_text(args, "kind"),
        .service = args_text(args, "service"),
        .file = args_text(args, "file"),
        .only_failed = args_flag(args, "failed"),
    };
    TRY(parse_by(args_text(args, "by"), &view.by));
    SCOPED(model_deinit) struct model model = {0};
    SCOPED(results_deinit) struct results results = {0};
    bool by_file = view.file || (view.by & PER_FILE);
    TRY(load_operands(args, CALLS_NEEDS | (by_file ? NEED_FILES : 0), &model, &results));
    if (!model.operations.count)
        return error_new("%s holds no calls or spans; `sonde summary` shows what it has",
                         atom_text(model.run.source));
    if (!table_rows(analyse_calls_view(&model, &view, &results)))
        return error_new("no call in %s matches the filters; without them, `sonde calls` shows "
                         "what it has",
                         atom_text(model.run.source));
    analyse_losses(&model, &results);
    return show_results(args, &results);
}

const struct verb calls_verb = {
    "calls",
    "INPUT...",
    "Operations by name: count, errors, time and percentiles",
    {options, table_options, reading_options},
    run_calls,
};
