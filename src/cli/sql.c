// sonde sql: a read-only query on the database's views, for any input.
#include "cli/common.h"
#include "cli/query.h"

static void save_model(struct db *db, void *argument)
{
    const struct model *model = argument;
    database_save_run(db, model, model->run.id);
}

static bool shapes_the_run(const struct option *option)
{
    static const char *const others[] = {"format", "table", "limit", "output",
                                         "strict", "jobs",  "quiet"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(option->name, others[i]) == 0)
            return false;
    return true;
}

// A database alone is queried as it is. Anything else goes through a temporary one.
static struct error *open_inputs(const struct args *args, struct db *db, struct results *results)
{
    struct args inputs = *args;
    inputs.operands.items++;
    inputs.operands.count--;
    if (inputs.operands.count == 1 && database_sniff(inputs.operands.items[0])) {
        ARRAY_EACH(given, &args->options)
            if (shapes_the_run(given->option))
                return error_usage("--%s applies to one run; name it, as in %s:latest",
                                   given->option->name, inputs.operands.items[0]);
        return database_open(db, inputs.operands.items[0]);
    }
    SCOPED(model_deinit) struct model model = {0};
    TRY(load_operands(&inputs, NEED_EVERYTHING, &model, results));
    TRY(database_open(db, NULL));
    db_script(db, "PRAGMA foreign_keys = OFF");
    return database_change(db, save_model, &model);
}

static struct error *run_sql(const struct args *args)
{
    if (args->operands.count < 2)
        return error_usage("sql needs a query and an input; see `sonde sql --help`");
    SCOPED(database_close) struct db db = {0};
    SCOPED(results_deinit) struct results results = {0};
    TRY(open_inputs(args, &db, &results));
    struct table *table = results_add(&results, "query", NULL);
    table->unabridged = true;
    TRY(query_into_table(&db, args->operands.items[0], table));
    return show_results(args, &results);
}

const struct verb sql_verb = {
    "sql",
    "QUERY INPUT...",
    "Run a read-only SQL query on any input; a bare database means all its runs",
    {preset_options, table_options, reading_options},
    run_sql,
};
