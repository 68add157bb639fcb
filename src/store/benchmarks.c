// Saves and loads measurements, and the judgements and causes that were drawn from them.
#include "store/tables.h"

#include <math.h>

static struct db_value db_finite(double value)
{
    return isfinite(value) ? db_real(value) : db_text(NULL);
}

static double row_real(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN
                                                           : sqlite3_column_double(row, column);
}

void save_benchmarks(struct saving *saving)
{
    const struct model *model = saving->model;
    struct db *db = saving->db;
    int64_t id = 0, iteration = 0;
    ARRAY_EACH(row, &model->measurements) {
        const struct measure *measure = &row->measure;
        if (!id || measure_compare(measure, &row[-1].measure) != 0) {
            iteration = 0;
            DB_RUN(db, "INSERT INTO measure VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", saving->run,
                   db_integer(++id), db_atom(measure->benchmark), db_atom(measure->metric),
                   db_atom(measure->unit), db_atom(measure->suite), db_atom(measure->command),
                   db_atom(measure->tags), db_integer(measure->lower_is_better),
                   db_integer(measure->exact));
        }
        DB_RUN(db, "INSERT INTO measurement VALUES (?, ?, ?, ?, ?)", saving->run, db_integer(id),
               db_integer(iteration++), db_real(row->value), db_finite(row->stddev));
    }
    ARRAY_EACH(row, &model->judgements)
        DB_RUN(db, "INSERT INTO judgement VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(row - model->judgements.items), db_atom(row->benchmark),
               db_atom(row->metric), db_atom(row->unit), db_atom(row->verdict),
               db_atom(row->base_commit), db_atom(row->explanation), db_finite(row->base),
               db_finite(row->new), db_finite(row->change_pct), db_finite(row->p));
    ARRAY_EACH(row, &model->causes)
        DB_RUN(db, "INSERT INTO cause VALUES (?,?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               saving->run, db_integer(row - model->causes.items), db_atom(row->benchmark),
               db_atom(row->metric), db_integer(row->rank), db_atom(row->domain),
               db_atom(row->name), db_atom(row->source), db_atom(row->detail), db_atom(row->unit),
               db_finite(row->base), db_finite(row->new), db_finite(row->explained_pct),
               db_atom(row->function));
}

void database_measurements(struct db *db, int64_t id, measurement_list *list)
{
    DB_EACH(row, db,
            "SELECT benchmark, metric, unit, suite, command, tags, lower_is_better, exact, value, "
            "stddev, iteration FROM measure JOIN measurement ON measurement.run_id = "
            "measure.run_id AND measure_id = measure.id WHERE measure.run_id = ? "
            "ORDER BY measure.id, iteration",
            db_integer(id)) {
        if (!isfinite(row_real(row, 8)))
            db_invalid(db, "measurement");
        ARRAY_PUSH(list, (struct measurement){
                             {row_atom(row, 0), row_atom(row, 1), row_atom(row, 2),
                              row_atom(row, 3), row_atom(row, 4), row_atom(row, 5),
                              row_total(row, 6) > 0, row_total(row, 7) > 0},
                             row_real(row, 8),
                             row_real(row, 9),
                             {(uint64_t)id, (uint64_t)row_total(row, 10)},
                         });
    }
}

void database_judgements(struct db *db, int64_t id, judgement_list *list)
{
    DB_EACH(row, db,
            "SELECT benchmark, metric, unit, verdict, base_commit, explanation, base, new, "
            "change_pct, p_value FROM judgement WHERE run_id = ? ORDER BY id",
            db_integer(id))
        ARRAY_PUSH(list, (struct judgement){row_atom(row, 0), row_atom(row, 1), row_atom(row, 2),
                                            row_atom(row, 3), row_atom(row, 4), row_atom(row, 5),
                                            row_real(row, 6), row_real(row, 7), row_real(row, 8),
                                            row_real(row, 9)});
}

void database_causes(struct db *db, int64_t id, cause_list *list)
{
    DB_EACH(row, db,
            "SELECT benchmark, metric, rank, domain, name, source, detail, unit, base, new, "
            "explained_pct, function FROM cause WHERE run_id = ? ORDER BY id",
            db_integer(id))
        ARRAY_PUSH(list, (struct cause){row_atom(row, 0), row_atom(row, 1), row_total(row, 2),
                                        row_atom(row, 3), row_atom(row, 4), row_atom(row, 5),
                                        row_atom(row, 6), row_atom(row, 7), row_real(row, 8),
                                        row_real(row, 9), row_real(row, 10), row_atom(row, 11)});
}

void load_benchmarks(struct loading *loading)
{
    struct builder *builder = loading->builder;
    database_measurements(loading->db, loading->run.integer, &builder->measurements);
    database_judgements(loading->db, loading->run.integer, &builder->stored.judgements);
    database_causes(loading->db, loading->run.integer, &builder->stored.causes);
}
