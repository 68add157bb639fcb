// sonde import: stores a run in a database.
#include "cli/common.h"
#include "store/database.h"

#include <inttypes.h>

static const struct option options[] = {
    {"db", 0, "FILE", "the database (default: " DEFAULT_DATABASE ")"},
    {"label", 0, "TEXT", "a name to find the run by"},
    {"commit", 0, "ID", "the commit that was run"},
    {"branch", 0, "NAME", "its branch"},
    {0},
};

static struct error *run_import(const struct args *args)
{
    SCOPED(model_deinit) struct model model = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(load_operands(args, NEED_EVERYTHING, &model, &results));
    struct run *run = &model.run;
    run->parent_id = UNKNOWN; // A copy of a profile stands alone.
    run->label = atom_of_string(args_text(args, "label")) ?: run->label;
    run->commit = atom_of_string(args_text(args, "commit")) ?: run->commit;
    run->branch = atom_of_string(args_text(args, "branch")) ?: run->branch;

    const char *path = args_text(args, "db") ?: DEFAULT_DATABASE;
    int64_t id;
    TRY(error_wrap(database_import(path, &model, &id), "nothing was stored"));
    struct table *table = results_add(&results, "imported", NULL);
    table->unabridged = true;
    table_put(table, "run_id", NULL, id_value(id));
    table_put(table, "input", "Stored as", atom_value(atom_printf("%s:%" PRId64, path, id)));
    table_put(table, "label", "Label", atom_value(run->label));
    table_end_row(table);
    return show_results(args, &results);
}

const struct verb import_verb = {
    "import",
    "INPUT...",
    "Store a run in a database",
    {options, preset_options, table_options, reading_options},
    run_import,
};
