// Saves and loads processes, with their threads, epochs and coverage.
#include "store/tables.h"

static void save_coverage(struct saving *saving, int64_t process, const struct coverage *coverage)
{
    for (size_t i = 0; coverage && i < saving->model->layers.list.count; i++)
        DB_RUN(saving->db, "INSERT INTO layer_coverage VALUES (?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(process), db_atom(saving->model->layers.list.items[i].name),
               db_integer(coverage[i].busy_ns), db_integer(coverage[i].exposed_ns),
               db_integer(coverage[i].own_ns));
}

void save_processes(struct saving *saving)
{
    const struct model *model = saving->model;
    ARRAY_EACH(process, &model->processes) {
        const struct process_facts *facts = &process->facts;
        int64_t id = process - model->processes.items;
        DB_RUN(saving->db, "INSERT INTO process VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               saving->run, db_integer(id), db_atom(facts->key.host), db_amount(facts->key.pid),
               db_amount(facts->parent_pid), db_atom(facts->executable), db_atom(facts->command),
               db_amount(facts->rank), db_amount(facts->exit_status),
               saved_time(saving, facts->first_ns), saved_time(saving, facts->last_ns));
        ARRAY_EACH(epoch, &process->epochs)
            DB_RUN(saving->db, "INSERT INTO epoch VALUES (?, ?, ?, ?, ?)", saving->run,
                   db_integer(id), db_integer(epoch - process->epochs.items + 1),
                   saved_time(saving, epoch->start_ns), saved_time(saving, epoch->end_ns));
        save_coverage(saving, id, process->coverage);
    }
    save_coverage(saving, -1, model->run_coverage);
    ARRAY_EACH(thread, &model->threads)
        DB_RUN(saving->db, "INSERT INTO thread VALUES (?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(thread - model->threads.items), db_atom(thread->process.host),
               db_amount(thread->process.pid), db_amount(thread->tid), db_atom(thread->name));
}

// Every query here selects the host and the pid first.
static struct process_key row_process(sqlite3_stmt *row)
{
    return (struct process_key){row_atom(row, 0), 0, row_amount(row, 1)};
}

static struct span row_span(struct loading *loading, sqlite3_stmt *row, int column)
{
    struct span span = {loaded_time(loading, row, column), loaded_time(loading, row, column + 1)};
    return span.start_ns == NO_TIME || span.end_ns < span.start_ns ? NO_SPAN : span;
}

void load_processes(struct loading *loading)
{
    struct builder *builder = loading->builder;
    struct sink *sink = &builder->sink;
    DB_EACH(row, loading->db,
            "SELECT host, pid, parent_pid, rank, exit_status, executable, command, start_ns, "
            "end_ns FROM process WHERE run_id = ?",
            loading->run) {
        struct span span = row_span(loading, row, 7);
        sink->process(sink, &(struct process_facts){row_process(row), row_amount(row, 2),
                                                    row_amount(row, 3), row_amount(row, 4),
                                                    row_atom(row, 5), row_atom(row, 6),
                                                    span.start_ns, span.end_ns, false, false});
    }
    DB_EACH(row, loading->db, "SELECT host, pid, tid, name FROM thread WHERE run_id = ?",
            loading->run)
        sink->thread(sink,
                     &(struct thread_name){row_process(row), row_amount(row, 2), row_atom(row, 3)});
    DB_EACH(row, loading->db,
            "SELECT host, pid, epoch.start_ns, epoch.end_ns FROM epoch JOIN process "
            "ON process.run_id = epoch.run_id AND id = process_id WHERE epoch.run_id = ?",
            loading->run)
        ARRAY_PUSH(&builder->epochs,
                   (struct epoch_span){row_process(row), row_span(loading, row, 2), UNKNOWN});
    DB_EACH(row, loading->db,
            "SELECT host, pid, process_id < 0, layer, busy_ns, exposed_ns, own_ns "
            "FROM layer_coverage AS c LEFT JOIN process "
            "ON process.run_id = c.run_id AND id = process_id WHERE c.run_id = ?",
            loading->run)
        ARRAY_PUSH(&builder->stored.coverage,
                   (struct stored_coverage){
                       row_process(row),
                       row_total(row, 2),
                       row_atom(row, 3),
                       {row_total(row, 4), row_total(row, 5), row_total(row, 6)},
                   });
}
