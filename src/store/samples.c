// Saves and loads samples.
#include "store/tables.h"

void save_samples(struct saving *saving)
{
    const struct model *model = saving->model;
    ARRAY_EACH(row, &model->samples) {
        const struct sample_key *key = &row->key.sample;
        struct db_value stack = saved_stack(saving, key->stack);
        DB_RUN(saving->db, "INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               saving->run, db_integer(row - model->samples.items), db_atom(key->metric),
               db_atom(key->unit), db_atom(key->host), db_amount(key->pid), db_amount(key->tid),
               db_atom(key->thread), saved_time(saving, row->key.start_ns), stack,
               db_integer(row->count), db_integer(row->value), db_integer(row->fraction),
               db_integer(row->preferred));
    }
}

void load_samples(struct loading *loading)
{
    struct sink *sink = &loading->builder->sink;
    DB_EACH(row, loading->db,
            "SELECT metric, unit, host, thread, pid, tid, stack_id, start_ns, count, value, "
            "fraction, preferred FROM sample WHERE run_id = ?",
            loading->run) {
        struct sample sample = {
            {row_atom(row, 0), row_atom(row, 1), row_atom(row, 2), row_atom(row, 3),
             row_amount(row, 4), row_amount(row, 5), loaded_stack(loading, row, 6), 0},
            loaded_time(loading, row, 7),
            row_total(row, 8),
            row_total(row, 9),
            (uint32_t)min_i64(row_total(row, 10), FRACTION_ONE - 1),
            row_total(row, 11) > 0,
        };
        sink->samples(sink, &sample, 1);
    }
}
