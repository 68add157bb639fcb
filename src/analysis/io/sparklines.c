// The timeline for people: a few figures per bucket, each as a sparkline.
#include "analysis/io/io.h"
#include "analysis/io/system.h"
#include "base/units.h"

#include <math.h>

enum {
    MAX_STEPS = 72,
    LEVELS = 8,
};

struct chart {
    struct table *table;
    int64_t first_bucket, buckets_per_step, steps;
    double values[MAX_STEPS];
};

static double *step_of(struct chart *chart, int64_t bucket)
{
    int64_t step = (bucket - chart->first_bucket) / chart->buckets_per_step;
    return &chart->values[min_i64(max_i64(step, 0), chart->steps - 1)];
}

// Draws the values, unless all are 0, and clears them.
static void draw(struct chart *chart, const char *name, enum unit unit)
{
    double peak = 0;
    for (int64_t step = 0; step < chart->steps; step++)
        peak = fmax(peak, chart->values[step]);
    if (peak > 0) {
        char levels[MAX_STEPS + 1] = {0};
        for (int64_t step = 0; step < chart->steps; step++)
            levels[step] = (char)('0' + fmax(0, ceil(LEVELS * (chart->values[step] / peak))));
        table_put(chart->table, NULL, "", text_value(name));
        table_put(chart->table, NULL, "",
                  (struct value){UNIT_CHART, .text = atom_text(atom_of_string(levels))});
        table_put(chart->table, NULL, "Peak",
                  unit < UNIT_NUMBER ? signed_value(unit, (int64_t)fmin(peak, 9e18))
                                     : real_value(unit, peak));
        table_end_row(chart->table);
    }
    memset(chart->values, 0, sizeof chart->values);
}

static void draw_layer(struct chart *chart, const struct model *model, int layer, bool is_io)
{
    SCOPED(map_deinit) group_map groups = group_calls(model, DIM_TIME, BIT(layer));
    ARRAY_EACH(group, &groups)
        *step_of(chart, group->key.bucket) += (double)group_time(group);
    draw(chart, is_io ? "I/O time" : "Compute", UNIT_DURATION);
    if (!is_io)
        return;
    ARRAY_EACH(group, &groups)
        *step_of(chart, group->key.bucket) += (double)max_i64(group->bytes, 0);
    draw(chart, "Bytes", UNIT_BYTES);
    ARRAY_EACH(group, &groups)
        *step_of(chart, group->key.bucket) += (double)group->count;
    draw(chart, "I/O calls", UNIT_COUNT);
}

static void draw_system(struct chart *chart, const system_map *rows, enum system_column column,
                        const char *name)
{
    ARRAY_EACH(row, rows) {
        double *step = step_of(chart, row->key.bucket);
        *step = fmax(*step, row->values[column]);
    }
    draw(chart, name, column == PROGRAM_RSS ? UNIT_BYTES : UNIT_PERCENT);
}

void analyse_timeline(const struct model *model, struct results *results)
{
    const struct grid *grid = &model->grid;
    if (grid->origin_ns == NO_TIME)
        return;
    int64_t width = grid->granularity_ns;
    int64_t first = (max_i64(grid->since_ns, grid->origin_ns) - grid->origin_ns) / width;
    int64_t last = grid->buckets - 1;
    if (grid->until_ns != INT64_MAX)
        last = min_i64(last, (grid->until_ns - 1 - grid->origin_ns) / width);
    int64_t buckets = max_i64(last - first + 1, 1), per_step = (buckets - 1) / MAX_STEPS + 1;
    const char *title = atom_text(atom_printf("Timeline from %s, in steps of %s",
                                              format_exact_duration(first * width).text,
                                              format_exact_duration(per_step * width).text));
    struct chart chart = {results_add(results, "timeline", title),
                          first,
                          per_step,
                          (buckets - 1) / per_step + 1,
                          {0}};
    chart.table->only_people = true;
    draw_layer(&chart, model, model->layers.io, true);
    if (model->layers.compute != NO_LAYER)
        draw_layer(&chart, model, model->layers.compute, false);
    SCOPED(map_deinit) system_map system = system_by_bucket(model, false);
    draw_system(&chart, &system, SYS_IOWAIT, "iowait");
    draw_system(&chart, &system, SYS_DIRTY, "Dirty");
    draw_system(&chart, &system, PROGRAM_RSS, "RSS");
}
