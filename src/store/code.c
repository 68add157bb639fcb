// Saves and loads instructions, their samples, and how those were taken.
#include "store/tables.h"

static struct db_value db_offset(uint64_t offset)
{
    return db_unless((int64_t)offset, (int64_t)NO_OFFSET);
}

static uint64_t row_offset(sqlite3_stmt *row, int column)
{
    return (uint64_t)row_integer(row, column, (int64_t)NO_OFFSET);
}

void save_code(struct saving *saving)
{
    const struct model *model = saving->model;
    ARRAY_EACH(line, &model->code) {
        const struct code_place *place = &line->key;
        DB_RUN(saving->db,
               "INSERT INTO instruction VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               saving->run, db_integer(line - model->code.items), db_atom(place->host),
               db_amount(place->pid), db_atom(place->object),
               db_offset(place->object ? place->offset : NO_OFFSET), db_atom(line->symbol),
               db_atom(line->kernel), db_atom(line->text), db_atom(line->source),
               db_offset(line->address), db_offset(line->target), db_unless(line->size, 0),
               db_integer(line->on_gpu));
    }
    ARRAY_EACH(row, &model->hits) {
        const struct hit_key *key = &row->hit.key;
        const struct hit_sums *sums = &row->hit.sums;
        DB_RUN(saving->db, "INSERT INTO hit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               saving->run, db_integer((int64_t)row->line), db_integer(row - model->hits.items),
               db_amount(key->tid), db_atom(key->thread), db_atom(key->metric),
               db_atom(key->kernel), db_atom(key->stall), db_atom(key->type),
               db_amount((int64_t)key->issue - ISSUE_STALLED), db_integer(sums->count),
               db_integer(sums->lanes), db_integer(sums->lane_slots), db_integer(sums->waves),
               db_integer(sums->wave_slots));
    }
    ARRAY_EACH(sampling, &model->samplings)
        DB_RUN(saving->db, "INSERT INTO sampling VALUES (?, ?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(sampling - model->samplings.items), db_atom(sampling->host),
               db_amount(sampling->pid), db_atom(sampling->method), db_amount(sampling->interval),
               db_atom(sampling->folder));
}

static struct code_line line_of(sqlite3_stmt *row)
{
    struct code_line line = {
        {row_atom(row, 0), row_atom(row, 1), row_amount(row, 2), row_offset(row, 3)},
        row_atom(row, 4),
        row_atom(row, 5),
        row_atom(row, 6),
        row_atom(row, 7),
        row_offset(row, 8),
        row_offset(row, 9),
        (uint32_t)row_total(row, 10),
        row_total(row, 11) > 0,
    };
    if (!line.key.object)
        line.key.offset = unplaced_offset(line.text, line.source);
    return line;
}

void load_code(struct loading *loading)
{
    struct sink *sink = &loading->builder->sink;
    DB_EACH(row, loading->db,
            "SELECT host, method, pid, interval, folder FROM sampling WHERE run_id = ?",
            loading->run)
        sink->sampling(sink,
                       &(struct sampling){row_atom(row, 0), row_atom(row, 1), row_amount(row, 2),
                                          row_amount(row, 3), row_atom(row, 4)});
    if (!(loading->builder->query->needs & NEED_CODE))
        return;
    SCOPED(array_deinit) ARRAY(struct code_place) places = {0};
    DB_EACH(row, loading->db,
            "SELECT host, code_object, pid, code_offset, symbol, kernel, text, source, address, "
            "target, size, on_gpu FROM instruction WHERE run_id = ? ORDER BY id",
            loading->run) {
        struct code_line line = line_of(row);
        sink->code(sink, &line);
        ARRAY_PUSH(&places, line.key);
    }
    DB_EACH(row, loading->db,
            "SELECT instruction_id, tid, thread, metric, kernel, stall, type, issued, count, "
            "lanes, lane_slots, waves, wave_slots FROM hit WHERE run_id = ?",
            loading->run) {
        size_t id = (size_t)row_total(row, 0);
        if (id >= places.count) {
            db_invalid(loading->db, "reference to an instruction");
            continue;
        }
        struct hit hit = {
            {places.items[id], row_amount(row, 1), row_atom(row, 2), row_atom(row, 3),
             row_atom(row, 4), row_atom(row, 5), row_atom(row, 6),
             (uint32_t)(min_i64(row_amount(row, 7), 1) + ISSUE_STALLED)},
            {row_total(row, 8), row_total(row, 9), row_total(row, 10), row_total(row, 11),
             row_total(row, 12)},
        };
        sink->hit(sink, &hit, NO_TIME);
    }
}
