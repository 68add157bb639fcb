// Saves and loads a whole run: its own row, its counters and losses, and the other tables.
#include "base/number.h"
#include "store/tables.h"

int64_t database_save_run(struct db *db, const struct model *model, int64_t id)
{
    const struct run *run = &model->run;
    const struct grid *grid = &model->grid;
    int64_t started_ns = grid->origin_ns == NO_TIME ? run->measured_ns ?: NO_TIME : grid->origin_ns;
    DB_RUN(db, "INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           db_amount(id), db_atom(run->label), db_atom(run->commit), db_amount(run->commit_time_ns),
           db_amount(run->dirty), db_atom(run->branch), db_atom(run->host), db_atom(run->command),
           db_atom(run->source), db_unless(started_ns, NO_TIME),
           db_amount(span_duration(model->extent)), db_amount(run->parent_id),
           db_atom(run->benchmark), db_integer(grid->granularity_ns),
           db_integer(grid->aligned_first), db_integer(grid->profile_width_ns),
           db_integer(grid->profile_width_source), db_atom(model->layers.preset_name),
           db_atom(model->layers.preset_text));
    id = sqlite3_last_insert_rowid(db->handle);

    struct saving saving = {.db = db, .model = model, .run = db_integer(id)};
    save_processes(&saving);
    save_operations(&saving);
    save_samples(&saving);
    save_heaps(&saving);
    save_code(&saving);
    save_benchmarks(&saving);
    ARRAY_EACH(counter, &model->counters)
        DB_RUN(db, "INSERT INTO counter VALUES (?, ?, ?, ?, ?, ?)", saving.run,
               db_integer(counter - model->counters.items), db_atom(counter->source.host),
               db_atom(counter->name), saved_time(&saving, counter->at_ns),
               db_real(counter->value));
    ARRAY_EACH(loss, &model->losses)
        DB_RUN(db, "INSERT INTO loss VALUES (?, ?, ?, ?, ?)", saving.run, db_atom(loss->key),
               db_integer(loss->severity), db_integer(loss->count), db_atom(loss->place));
    map_deinit(&saving.frames);
    map_deinit(&saving.stacks);
    return id;
}

int64_t loaded_time(struct loading *loading, sqlite3_stmt *row, int column)
{
    int64_t at_ns = row_integer(row, column, NO_TIME);
    if (at_ns == NO_TIME)
        return NO_TIME;
    if (loading->origin_ns == NO_TIME ||
        __builtin_add_overflow(at_ns, loading->origin_ns, &at_ns) ||
        at_ns < MIN_TIME_NS - MAX_DURATION_NS || at_ns > MAX_TIME_NS + MAX_DURATION_NS) {
        db_invalid(loading->db, "time");
        return NO_TIME;
    }
    return at_ns;
}

struct run row_run(sqlite3_stmt *row)
{
    return (struct run){row_amount(row, 0), row_atom(row, 1),    row_atom(row, 2),
                        row_atom(row, 3),   row_atom(row, 4),    row_atom(row, 5),
                        row_atom(row, 6),   row_atom(row, 7),    row_amount(row, 8),
                        row_amount(row, 9), row_amount(row, 10), row_total(row, 11)};
}

static void load_header(struct loading *loading, sqlite3_stmt *row)
{
    struct stored_facts *stored = &loading->builder->stored;
    struct grid grid = {
        .origin_ns = row_integer(row, 11, NO_TIME),
        .granularity_ns = row_total(row, 12),
        .aligned_first = row_total(row, 13),
        .profile_width_ns = row_total(row, 14),
        .profile_width_source = (enum width_source)min_i64(row_total(row, 15), WIDTH_DEFAULT),
    };
    if (!grid.granularity_ns || grid.granularity_ns > MAX_DURATION_NS ||
        (grid.origin_ns != NO_TIME &&
         (grid.origin_ns > MAX_TIME_NS || grid.origin_ns < MIN_TIME_NS - MAX_DURATION_NS))) {
        db_invalid(loading->db, "time grid");
        return;
    }
    loading->origin_ns = grid.origin_ns;
    if (stored->runs++) {
        stored->grid.granularity_ns = lcm(stored->grid.granularity_ns, grid.granularity_ns);
        return;
    }
    stored->grid = grid;
    stored->preset_text = row_atom(row, 16);
    stored->run = row_run(row);
}

struct error *database_load_run(struct db *db, int64_t id, struct builder *builder)
{
    struct loading loading = {db, builder, db_integer(id), NO_TIME, {0}};
    struct sink *sink = &builder->sink;
    db_script(db, "BEGIN"); // So that no other process removes the run half way.
    DB_EACH(row, db,
            "SELECT " RUN_COLUMNS ", granularity_ns, aligned_first, "
            "profile_width_ns, profile_width_source, preset_yaml FROM run WHERE id = ?",
            loading.run)
        load_header(&loading, row);
    load_processes(&loading);
    load_stacks(&loading);
    load_operations(&loading);
    load_samples(&loading);
    load_heaps(&loading);
    load_code(&loading);
    load_benchmarks(&loading);
    DB_EACH(row, db, "SELECT host, name, at_ns, value FROM counter WHERE run_id = ?", loading.run)
        sink->counter(sink, &(struct counter){{row_atom(row, 0), 0, UNKNOWN},
                                              row_atom(row, 1),
                                              loaded_time(&loading, row, 2),
                                              sqlite3_column_double(row, 3)});
    DB_EACH(row, db, "SELECT reason, severity, count, place FROM loss WHERE run_id = ?",
            loading.run)
        losses_note(&builder->losses, (enum severity)min_i64(row_total(row, 1), LOSS_DAMAGE),
                    atom_slice(row_atom(row, 0)).data, row_total(row, 2),
                    atom_text(row_atom(row, 3)));
    db_script(db, "COMMIT");
    array_deinit(&loading.stacks);
    return error_take(&db->error);
}
