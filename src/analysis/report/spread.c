#include "analysis/report/spread.h"

#include "events/log/cursor.h"
#include "model/io/layers.h"
#include "model/tables/grid.h"

#include <stdlib.h>

void spread_deinit(struct spread *spread)
{
    map_deinit(&spread->changes);
}

static int by_site(const void *site, const void *operation)
{
    struct site other = operation_site(operation);
    return site_compare(site, &other);
}

// 0 for what is no call of any layer, such as a wait.
static uint64_t layers_of(const struct model *model, const struct site *site)
{
    const operation_list *all = model_operations(model);
    const struct operation *operation =
        all->count ? bsearch(site, all->items, all->count, sizeof *all->items, by_site) : NULL;
    return operation ? model_class(model, operation)->layers : 0;
}

static void add_change(struct spread *spread, struct spread_key key, int64_t time_ns, int64_t bytes)
{
    struct spread_change *change = MAP_GET(&spread->changes, &key);
    // Absurd durations may wrap, which spoils only the drawing.
    change->time_ns = (int64_t)((uint64_t)change->time_ns + (uint64_t)time_ns);
    change->bytes = (int64_t)((uint64_t)change->bytes + (uint64_t)bytes);
}

void spread_add(struct spread *spread, const struct logged_call *call)
{
    const struct steps *steps = spread->steps;
    struct span span = logged_span(call);
    if (!steps->count || call->cost.duration_ns <= 0 || span.start_ns == NO_TIME)
        return;
    const struct grid *grid = model_grid(spread->model);
    struct span drawn = steps_span(steps, spread->model);
    int64_t step = max_i64(span.start_ns - drawn.start_ns, 0) / steps->width_ns;
    bool is_counted = span.start_ns >= grid->since_ns;
    if (is_counted && span.end_ns - drawn.start_ns <= (step + 1) * steps->width_ns)
        return;
    const struct site *site = &call->site->key;
    struct spread_key key = {.layers = layers_of(spread->model, site),
                             .step = step,
                             .process = site->process,
                             .kind = site->kind};
    if (!key.layers)
        return;
    int64_t bytes = max_i64(call->cost.bytes, 0);
    if (is_counted)
        add_change(spread, key, -call->cost.duration_ns, -bytes);
    for (; key.step < steps->count; key.step++) {
        int64_t from_ns = drawn.start_ns + key.step * steps->width_ns;
        int64_t part_ns =
            span_duration(span_overlap(span, (struct span){from_ns, from_ns + steps->width_ns}));
        if (part_ns <= 0)
            break;
        add_change(spread, key, part_ns,
                   (int64_t)((__int128)bytes * part_ns / call->cost.duration_ns));
    }
}

void spread_join(struct spread *spread, const struct spread *other)
{
    ARRAY_EACH(change, &other->changes)
        add_change(spread, change->key, change->time_ns, change->bytes);
}
