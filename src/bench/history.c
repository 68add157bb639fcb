#include "bench/history.h"

#include <math.h>

#define SELECT_RUNS "SELECT " RUN_COLUMNS " FROM run "

struct error *history_runs(struct db *db, run_list *runs)
{
    for (sqlite3_stmt *row = db_bind(
             db, SELECT_RUNS "WHERE id IN (SELECT run_id FROM measure) ORDER BY id", NULL, 0);
         db_step(db, row);)
        ARRAY_PUSH(runs, row_run(row));
    return error_take(&db->error);
}

struct error *history_find_run(struct db *db, const char *selector, struct run *run_out)
{
    int64_t id;
    TRY(database_find_run(db, selector, &id));
    *run_out = UNKNOWN_RUN;
    DB_EACH(row, db, SELECT_RUNS "WHERE id = ? AND id IN (SELECT run_id FROM measure)",
            db_integer(id))
        *run_out = row_run(row);
    if (!db->error && run_out->id == UNKNOWN)
        return error_new("run \"%s\" of %s holds no results of benchmarks", selector, db->path);
    return error_take(&db->error);
}

struct error *history_profiles(struct db *db, int64_t id, atom benchmark, run_list *profiles)
{
    DB_EACH(row, db,
            SELECT_RUNS "WHERE parent_run_id = ?1 AND (?2 IS NULL OR benchmark = ?2) ORDER BY id",
            db_integer(id), db_atom(benchmark))
        ARRAY_PUSH(profiles, row_run(row));
    return error_take(&db->error);
}

struct series_place {
    struct series_key {
        atom benchmark, metric, unit, command, host, branch;
    } key;
};

struct point_place {
    struct point_key {
        size_t series;
        int64_t commit_or_run; // A run's id is negated.
    } key;
    size_t index;
};

struct gathering {
    struct history *history;
    MAP(struct series_place) series; // In step with the history's.
    MAP(struct point_place) points;
};

static void gathering_deinit(struct gathering *gathering)
{
    map_deinit(&gathering->series);
    map_deinit(&gathering->points);
}

static void add_value(struct gathering *gathering, const struct run *run, atom branch,
                      const struct measurement *row)
{
    const struct measure *measure = &row->measure;
    struct series_key key = {measure->benchmark, measure->metric, measure->unit,
                             measure->command,   run->host,       branch};
    bool added;
    const struct series_place *found = MAP_PUT(&gathering->series, &key, &added);
    size_t index = (size_t)(found - gathering->series.items);
    if (added)
        ARRAY_PUSH(&gathering->history->series,
                   (struct series){.host = run->host, .branch = branch});
    struct series *series = &gathering->history->series.items[index];
    series->measure = *measure;

    struct point_key commit = {index, run->commit ? run->commit : -run->id};
    struct point_place *place = MAP_PUT(&gathering->points, &commit, &added);
    if (added) {
        place->index = series->points.count;
        ARRAY_PUSH(&series->points,
                   (struct point){.at_ns = run->measured_ns, .first_run_id = run->id});
    }
    struct point *point = &series->points.items[place->index];
    point->run = *run;
    point->at_ns = run->commit_time_ns == UNKNOWN ? point->at_ns : run->commit_time_ns;
    point->stddev = row->stddev;
    ARRAY_PUSH(&point->values, row->value);
}

static atom busiest_branch(struct db *db)
{
    atom branch = 0;
    DB_EACH(row, db,
            "SELECT branch FROM run WHERE branch IS NOT NULL AND dirty IS NOT ? AND id IN "
            "(SELECT run_id FROM measure) GROUP BY 1 ORDER BY count(*) DESC, min(id) LIMIT 1",
            db_integer(true))
        branch = row_atom(row, 0);
    return branch;
}

static int point_order(const void *first, const void *second)
{
    const struct point *a = first, *b = second;
    return COMPARE(a->at_ns, b->at_ns) ?: COMPARE(a->first_run_id, b->first_run_id);
}

static int series_order(const void *first, const void *second)
{
    const struct series *a = first, *b = second;
    return measure_compare(&a->measure, &b->measure) ?: atom_compare(a->host, b->host) ?:
           atom_compare(a->branch, b->branch);
}

static void finish_series(struct series *series, double least_pct)
{
    ARRAY_SORT(&series->points, point_order);
    SCOPED(array_deinit) real_list medians = {0};
    ARRAY_EACH(point, &series->points) {
        point->estimate = estimate_median(&point->values);
        if (point->values.count > 1)
            point->stddev = sqrt(variance(&point->values));
        ARRAY_PUSH(&medians, point->estimate.median);
    }
    series->changes = find_change_points(&medians, least_pct);
}

struct error *history_load(struct db *db, double least_pct, struct history *history_out)
{
    SCOPED(array_deinit) run_list runs = {0};
    TRY(history_runs(db, &runs));
    atom trunk = busiest_branch(db);
    SCOPED(gathering_deinit) struct gathering gathering = {history_out};
    ARRAY_EACH(run, &runs) {
        SCOPED(array_deinit) measurement_list rows = {0};
        if (run->dirty > 0)
            history_out->dirty_runs++;
        else
            database_measurements(db, run->id, &rows);
        ARRAY_EACH(row, &rows)
            add_value(&gathering, run, run->branch ?: trunk, row);
    }
    ARRAY_EACH(series, &history_out->series)
        finish_series(series, least_pct);
    ARRAY_SORT(&history_out->series, series_order);
    return error_take(&db->error);
}

void history_deinit(struct history *history)
{
    ARRAY_EACH(series, &history->series) {
        ARRAY_EACH(point, &series->points)
            array_deinit(&point->values);
        array_deinit(&series->points);
        array_deinit(&series->changes);
    }
    array_deinit(&history->series);
}
