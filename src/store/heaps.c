// Saves and loads what a run knows of its heaps beside their samples.
#include "store/tables.h"

void save_heaps(struct saving *saving)
{
    const struct heap_tables *tables = &saving->model->heap;
    ARRAY_EACH(heap, &tables->processes)
        DB_RUN(saving->db, "INSERT INTO heap VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(heap - tables->processes.items), db_atom(heap->facts.process.host),
               db_amount(heap->facts.process.pid), db_integer(heap->facts.detail),
               saved_time(saving, heap->facts.start_ns), db_integer(heap->peak_bytes),
               saved_time(saving, heap->peak_at_ns), db_integer(heap->temporary_threshold));
    ARRAY_EACH(bin, &tables->bins)
        DB_RUN(saving->db, "INSERT INTO heap_bin VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(bin - tables->bins.items), db_atom(bin->owner.process.host),
               db_amount(bin->owner.process.pid), db_amount(bin->owner.tid), db_integer(bin->axis),
               db_integer(bin->number), db_integer(bin->amount.count),
               db_integer(bin->amount.bytes));
    ARRAY_EACH(row, &tables->lifetimes) {
        struct db_value stack = saved_stack(saving, row->stack);
        const struct lifetimes *lifetimes = &row->lifetimes;
        DB_RUN(saving->db, "INSERT INTO heap_lifetime VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               saving->run, db_integer(row - tables->lifetimes.items),
               db_atom(row->owner.process.host), db_amount(row->owner.process.pid),
               db_amount(row->owner.tid), stack, db_integer(lifetimes->count),
               db_integer(lifetimes->total_us), db_integer(lifetimes->min_us),
               db_integer(lifetimes->max_us));
    }
}

static struct process_key row_process(sqlite3_stmt *row)
{
    return (struct process_key){row_atom(row, 0), 0, row_amount(row, 1)};
}

static uint16_t row_below(struct loading *loading, sqlite3_stmt *row, int column, int64_t limit)
{
    if (row_total(row, column) < limit)
        return (uint16_t)row_total(row, column);
    db_invalid(loading->db, "heap");
    return 0;
}

void load_heaps(struct loading *loading)
{
    struct heap_tables *tables = &loading->builder->heaps.tables;
    DB_EACH(row, loading->db,
            "SELECT host, pid, detail, start_ns, peak_bytes, peak_at_ns, temporary_threshold "
            "FROM heap WHERE run_id = ?",
            loading->run)
        ARRAY_PUSH(
            &tables->processes,
            (struct heap_process){{row_process(row), row_below(loading, row, 2, HEAP_SURVIVORS + 1),
                                   loaded_time(loading, row, 3)},
                                  row_total(row, 4),
                                  loaded_time(loading, row, 5),
                                  row_total(row, 6)});
    if (!(loading->builder->query->needs & NEED_HEAP))
        return;
    DB_EACH(row, loading->db,
            "SELECT host, pid, tid, axis, number, count, bytes FROM heap_bin WHERE run_id = ?",
            loading->run)
        ARRAY_PUSH(&tables->bins, (struct heap_bin){{row_process(row), row_amount(row, 2)},
                                                    row_below(loading, row, 3, HEAP_AXIS_COUNT),
                                                    row_below(loading, row, 4, HEAP_BINS),
                                                    {row_total(row, 5), row_total(row, 6)}});
    DB_EACH(row, loading->db,
            "SELECT host, pid, tid, stack_id, count, total_us, min_us, max_us FROM heap_lifetime "
            "WHERE run_id = ?",
            loading->run)
        ARRAY_PUSH(&tables->lifetimes,
                   (struct heap_lifetime){{row_process(row), row_amount(row, 2)},
                                          loaded_stack(loading, row, 3),
                                          {row_total(row, 4), row_total(row, 5), row_total(row, 6),
                                           row_total(row, 7)}});
}
