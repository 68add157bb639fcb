// database.h: sonde.db, which holds the tables of many runs.
// Every change is one transaction with a rollback journal, because WAL does not work on network
// file systems. A failed, interrupted or killed change leaves the stored runs as they were.
#pragma once

#include "model/builder.h"
#include "store/sqlite.h"

// Whether `path` is a file that starts as an SQLite database does.
bool database_sniff(const char *path);

// Opens an existing database; or, for NULL, an empty temporary one. `db` must start zeroed, and
// needs `database_close` even on failure.
MUST_CHECK struct error *database_open(struct db *db, const char *path);
void database_close(struct db *db);

// Makes `change` in one transaction. It reports failure through `db->error`.
MUST_CHECK struct error *database_change(struct db *db, void (*change)(struct db *, void *),
                                         void *argument);

// Adds the run to the database at `path`, which appears only with its first run in it.
// The model must have been built with NEED_EVERYTHING.
MUST_CHECK struct error *database_import(const char *path, const struct model *model,
                                         int64_t *id_out);

// Within a transaction, adds the run under `id`, or under a new one for UNKNOWN, and returns it.
int64_t database_save_run(struct db *db, const struct model *model, int64_t id);

// `selector` is an id, "label=L", "commit=C" (a prefix will do) or "latest". Of several runs that
// match, the latest is meant.
MUST_CHECK struct error *database_find_run(struct db *db, const char *selector, int64_t *id_out);

// `builder` must get nothing but stored runs.
MUST_CHECK struct error *database_load_run(struct db *db, int64_t id, struct builder *builder);

// Within a transaction. Each returns how many runs it removed.
int64_t database_remove_run(struct db *db, int64_t id);
int64_t database_keep_latest(struct db *db, int64_t count);
