#include "cli/query.h"

#include "base/units.h"

static void finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static int allow_reading(UNUSED void *argument, int action, const char *object,
                         UNUSED const char *detail, UNUSED const char *database,
                         UNUSED const char *view)
{
    // ATTACH and most pragmas count as reading for SQLite, yet can create files or change settings.
    bool describes = action == SQLITE_PRAGMA &&
                     (!strcasecmp(object, "table_info") || !strcasecmp(object, "integrity_check"));
    return (action == SQLITE_PRAGMA && !describes) || action == SQLITE_ATTACH ||
                   action == SQLITE_TRANSACTION || action == SQLITE_SAVEPOINT
               ? SQLITE_DENY
               : SQLITE_OK;
}

static struct error *prepare(struct db *db, const char *sql, sqlite3_stmt **statement_out)
{
    const char *rest = "";
    SCOPED(finalize) sqlite3_stmt *second = NULL;
    sqlite3_set_authorizer(db->handle, allow_reading, NULL);
    int status = sqlite3_prepare_v2(db->handle, sql, -1, statement_out, &rest);
    if (status == SQLITE_AUTH || (*statement_out && !sqlite3_stmt_readonly(*statement_out)))
        return error_usage("the query may only read");
    if (status == SQLITE_ERROR)
        return error_usage("in the query: %s", sqlite3_errmsg(db->handle));
    if (status != SQLITE_OK) {
        db_fail(db);
        return error_take(&db->error);
    }
    if (!*statement_out || sqlite3_prepare_v2(db->handle, rest, -1, &second, NULL) || second)
        return error_usage("give exactly one SQL statement");
    return NULL;
}

// An expression has no declared type, so there the name and the size of the value must tell.
static bool is_instant(sqlite3_stmt *row, int column)
{
    const char *type = sqlite3_column_decltype(row, column);
    if (type)
        return strcmp(type, "EPOCH_INTEGER") == 0;
    return strstr(sqlite3_column_name(row, column), "_ns") &&
           sqlite3_column_int64(row, column) > INT64_C(1) << 59;
}

static struct value column_value(sqlite3_stmt *row, int column)
{
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL:
        return NO_VALUE;
    case SQLITE_INTEGER:
        return signed_value(is_instant(row, column) ? UNIT_INSTANT : UNIT_ID,
                            sqlite3_column_int64(row, column));
    case SQLITE_FLOAT:
        return real_value(UNIT_EXACT, sqlite3_column_double(row, column));
    default:
        return atom_value(row_atom(row, column));
    }
}

// JSON cannot hold a key twice, so a repeated name gains its column's number.
static const char *unique_name(const struct table *table, const char *name)
{
    ARRAY_EACH(column, &table->columns)
        if (strcmp(column->name, name) == 0)
            return atom_text(atom_printf("%s:%zu", name, table->columns.count + 1));
    return atom_text(atom_of_string(name));
}

struct error *query_into_table(struct db *db, const char *sql, struct table *table)
{
    SCOPED(finalize) sqlite3_stmt *row = NULL;
    TRY(prepare(db, sql, &row));
    int columns = sqlite3_column_count(row);
    for (int column = 0; column < columns; column++) {
        const char *name = unique_name(table, sqlite3_column_name(row, column));
        table_put(table, name, name, NO_VALUE);
    }
    table_end_row(table);
    table_clear(table);
    while (db_step(db, row))
        for (int column = 0; column < columns; column++)
            table_put(table, NULL, NULL, column_value(row, column));
    return error_take(&db->error);
}
