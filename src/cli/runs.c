// sonde runs: lists, removes and prunes stored runs.
#include "cli/common.h"
#include "store/database.h"

static const struct option options[] = {
    {"db", 0, "FILE", "the database (default: " DEFAULT_DATABASE ")"},
    {"remove", 0, "RUN", "remove a run: ID, label=L, commit=C or latest; may be repeated"},
    {"keep", 0, "N", "remove all but the latest N runs"},
    {"keep-profiles", 0, "N", "remove a benchmark's profiles, but for those of its latest N runs"},
    {"profiles", 0, NULL, "list the profiles of benchmarks too"},
    {"quiet", 'q', NULL, "do not say what was removed"},
    {0},
};

struct pruning {
    ARRAY(int64_t) ids;
    int64_t keep, keep_profiles; // UNKNOWN for all.
    int64_t removed;
};

static void pruning_deinit(struct pruning *pruning)
{
    array_deinit(&pruning->ids);
}

static void prune(struct db *db, void *argument)
{
    struct pruning *pruning = argument;
    ARRAY_EACH(id, &pruning->ids)
        pruning->removed += database_remove_run(db, *id);
    if (pruning->keep != UNKNOWN)
        pruning->removed += database_keep_latest(db, pruning->keep);
    if (pruning->keep_profiles != UNKNOWN)
        pruning->removed += database_keep_profiles(db, pruning->keep_profiles);
}

static struct error *remove_runs(const struct args *args, struct db *db)
{
    SCOPED(pruning_deinit) struct pruning pruning = {.keep = UNKNOWN, .keep_profiles = UNKNOWN};
    TRY(args_integer(args, "keep-profiles", 0, INT64_MAX, &pruning.keep_profiles));
    TRY(args_integer(args, "keep", 0, INT64_MAX, &pruning.keep));
    SCOPED(array_deinit) string_list selectors = args_all(args, "remove");
    ARRAY_EACH(selector, &selectors)
        TRY(database_find_run(db, *selector, ARRAY_ADD(&pruning.ids)));

    TRY(database_change(db, prune, &pruning));
    if (!args_flag(args, "quiet"))
        print_diagnostic("", atom_text(atom_printf("removed %lld run%s", (long long)pruning.removed,
                                                   pruning.removed == 1 ? "" : "s")));
    return NULL;
}

static void put_run(struct table *table, sqlite3_stmt *row, bool profiles)
{
    int64_t started_ns = row_integer(row, 4, NO_TIME);
    table_put(table, "run_id", "Run", id_value(row_amount(row, 0)));
    table_put(table, "label", "Label", atom_value(row_atom(row, 1)));
    atom commit = row_atom(row, 2);
    table_put(table, "commit_id", NULL, atom_value(commit));
    table_put(table, NULL, "Commit",
              atom_value(commit ? atom_printf("%.12s%s", atom_text(commit),
                                              row_total(row, 9) ? " (dirty)" : "")
                                : 0));
    table_put(table, "branch", NULL, atom_value(row_atom(row, 3)));
    table_put(table, "started_ns", "Started",
              started_ns == NO_TIME ? NO_VALUE : signed_value(UNIT_INSTANT, started_ns));
    table_put(table, "duration_ns", "Duration", duration_value(row_amount(row, 5)));
    table_put(table, "host", "Host", atom_value(row_atom(row, 6)));
    table_put(table, "command", NULL, atom_value(row_atom(row, 7)));
    table_put(table, "source", "Source", path_value(row_atom(row, 8)));
    table_put(table, "dirty", NULL, amount_value(UNIT_BOOLEAN, row_amount(row, 9)));
    table_put(table, "parent_run_id", profiles ? "Of run" : NULL, id_value(row_amount(row, 10)));
    table_put(table, "benchmark", profiles ? "Benchmark" : NULL, atom_value(row_atom(row, 11)));
    table_end_row(table);
}

static struct error *run_runs(const struct args *args)
{
    if (args->operands.count > !args_flag(args, "db"))
        return error_usage("runs takes one database; see `sonde runs --help`");
    const char *path = args->operands.count ? args->operands.items[0] : args_text(args, "db");
    SCOPED(database_close) struct db db = {0};
    bool removing =
        args_flag(args, "remove") || args_flag(args, "keep") || args_flag(args, "keep-profiles");
    TRY((removing ? database_open_to_change : database_open)(&db, path ?: DEFAULT_DATABASE));
    if (removing)
        TRY(remove_runs(args, &db));

    SCOPED(results_deinit) struct results results = {0};
    struct table *table = results_add(&results, "runs", NULL);
    bool profiles = args_flag(args, "profiles");
    put_run(table, NULL, profiles); // SQLite gives null for every column of no statement.
    table_clear(table);
    DB_EACH(row, &db,
            "SELECT run_id, label, commit_id, branch, started_ns, duration_ns, host, command, "
            "source, dirty, parent_run_id, benchmark FROM runs WHERE ? OR parent_run_id IS NULL "
            "ORDER BY run_id",
            db_integer(profiles))
        put_run(table, row, profiles);
    TRY(error_take(&db.error));
    return show_results(args, &results);
}

const struct verb runs_verb = {
    "runs", "[DATABASE]", "List, remove and prune stored runs", {options, table_options}, run_runs,
};
