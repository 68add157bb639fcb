// query.h: the rows of an SQL query as a table.
#pragma once

#include "analysis/table.h"
#include "store/database.h"

// `sql` must be one statement, and may only read. Each column is shown under its name.
MUST_CHECK struct error *query_into_table(struct db *db, const char *sql, struct table *table);
