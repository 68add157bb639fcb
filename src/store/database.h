// database.h: sonde.db, which holds the tables of many runs.
// Every change is one transaction with a rollback journal, because WAL does not work on network
// file systems. A failed, interrupted or killed change leaves the stored runs as they were.
#pragma once

#include "model/builder.h"
#include "store/sqlite.h"

// Whether `path` is a file that starts as an SQLite database does.
bool database_sniff(const char *path);

// Opens an existing database to read it; or, for NULL, an empty temporary one. One of an earlier
// format version stays as it is, and a migrated copy is read. `db` must start zeroed, and needs
// `database_close` even on failure.
MUST_CHECK struct error *database_open(struct db *db, const char *path);

// Likewise, for `database_change`, which migrates the file itself.
MUST_CHECK struct error *database_open_to_change(struct db *db, const char *path);
void database_close(struct db *db);

// Makes `change` in one transaction. It reports failure through `db->error`.
MUST_CHECK struct error *database_change(struct db *db, void (*change)(struct db *, void *),
                                         void *argument);

// Makes `change` to the database at `path`, which appears only once that has succeeded. `change`
// may be called twice, and may only add rows.
MUST_CHECK struct error *database_add(const char *path, void (*change)(struct db *, void *),
                                      void *argument);

// Within a transaction, adds the run under `id`, or under a new one for UNKNOWN, and returns it.
// The model must have been built with NEED_EVERYTHING.
int64_t database_save_run(struct db *db, const struct model *model, int64_t id);

// `selector` is an id, "label=L", "commit=C" (a prefix will do) or "latest". Of several runs that
// match, the latest is meant. Profiles are found only by their id, or by ",benchmark=NAME" and
// perhaps ",profile=KIND" after the selector of their parent.
MUST_CHECK struct error *database_find_run(struct db *db, const char *selector, int64_t *id_out);

// `builder` must get nothing but stored runs.
MUST_CHECK struct error *database_load_run(struct db *db, int64_t id, struct builder *builder);

#define RUN_COLUMNS                                                                           \
    "id, label, commit_id, branch, host, command, source, benchmark, commit_time_ns, dirty, " \
    "parent_run_id, started_ns"

// Of a row that starts with RUN_COLUMNS.
struct run row_run(sqlite3_stmt *row);

// These add one run's rows to `list`, and report failure through `db->error`.
void database_measurements(struct db *db, int64_t id, measurement_list *list);
void database_judgements(struct db *db, int64_t id, judgement_list *list);
void database_causes(struct db *db, int64_t id, cause_list *list);

// Within a transaction. Each returns how many runs it removed. Profiles go with their parent, and
// are not counted.
int64_t database_remove_run(struct db *db, int64_t id);
int64_t database_keep_latest(struct db *db, int64_t count);

// Removes profiles of every kind, but for those of the latest `count` runs that profiled each
// benchmark. Returns how many it removed.
int64_t database_keep_profiles(struct db *db, int64_t count);
