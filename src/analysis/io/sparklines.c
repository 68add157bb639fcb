// The timeline for people: a few figures per bucket, each as a sparkline.
#include "analysis/chart.h"
#include "analysis/io/io.h"
#include "analysis/io/system.h"

#include <math.h>

static void draw_layer(struct chart *chart, const struct model *model, int layer, bool is_io)
{
    SCOPED(map_deinit) group_map groups = group_calls(model, DIM_TIME, BIT(layer));
    ARRAY_EACH(group, &groups)
        *chart_step(chart, group->key.bucket) += (double)group_time(group);
    chart_draw(chart, is_io ? "I/O time" : "Compute", UNIT_DURATION);
    if (!is_io)
        return;
    ARRAY_EACH(group, &groups)
        *chart_step(chart, group->key.bucket) += (double)max_i64(group->bytes, 0);
    chart_draw(chart, "Bytes", UNIT_BYTES);
    ARRAY_EACH(group, &groups)
        *chart_step(chart, group->key.bucket) += (double)group->count;
    chart_draw(chart, "I/O calls", UNIT_COUNT);
}

static void draw_system(struct chart *chart, const system_map *rows, enum system_column column,
                        const char *name)
{
    ARRAY_EACH(row, rows) {
        double *step = chart_step(chart, row->key.bucket);
        *step = fmax(*step, row->values[column]);
    }
    chart_draw(chart, name, column == PROGRAM_RSS ? UNIT_BYTES : UNIT_PERCENT);
}

void analyse_timeline(const struct model *model, struct results *results)
{
    if (model->grid.origin_ns == NO_TIME)
        return;
    struct chart chart = chart_begin(&model->grid, results);
    draw_layer(&chart, model, model->layers.io, true);
    if (model->layers.compute != NO_LAYER)
        draw_layer(&chart, model, model->layers.compute, false);
    SCOPED(map_deinit) system_map system = system_by_bucket(model, false);
    draw_system(&chart, &system, SYS_IOWAIT, "iowait");
    draw_system(&chart, &system, SYS_DIRTY, "Dirty");
    draw_system(&chart, &system, PROGRAM_RSS, "RSS");
}
