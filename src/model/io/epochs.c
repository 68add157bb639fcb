#include "model/io/epochs.h"

#include "model/fold.h"
#include "model/io/layers.h"

#include <stdlib.h>

struct epochs {
    ARRAY(struct epoch_span) candidates;
    ARRAY(epoch_spans) by_process;
    epoch_map totals;
};

static struct epochs *epochs_of(const struct model *model)
{
    return model->tables[TABLE_EPOCHS];
}

const epoch_spans *model_epochs(const struct model *model, const struct process *process)
{
    return &epochs_of(model)->by_process.items[model_process_index(model, process)];
}

epoch_map *model_epoch_totals(const struct model *model)
{
    return &epochs_of(model)->totals;
}

void epoch_totals_add(epoch_map *totals, const struct epoch_total *total)
{
    bool added;
    struct epoch_total *sum = MAP_PUT(totals, &total->key, &added);
    sum->count = add_capped(sum->count, total->count);
    sum->time_ns = add_capped(sum->time_ns, total->time_ns);
    sum->bytes = add_known(added ? UNKNOWN : sum->bytes, total->bytes);
    sum->folded |= total->folded;
}

static void add(struct model *model, UNUSED enum row_kind kind, const void *row)
{
    ARRAY_PUSH(&epochs_of(model)->candidates, *(const struct epoch_span *)row);
}

static void drain(struct model *model, struct sink *sink)
{
    DRAIN(&epochs_of(model)->candidates, sink_epoch, sink);
}

static void outline(const struct model *model, struct sink *sink)
{
    ARRAY_EACH(candidate, &epochs_of(model)->candidates)
        sink_epoch(sink, candidate);
}

static int outer_first(const void *first, const void *second)
{
    const struct span *a = first, *b = second;
    ORDER_BY(COMPARE(a->start_ns, b->start_ns));
    return COMPARE(b->end_ns, a->end_ns);
}

static void keep_outermost(epoch_spans *epochs)
{
    ARRAY_SORT(epochs, outer_first);
    size_t kept = 0;
    ARRAY_EACH(span, epochs)
        if (!kept || span->start_ns >= epochs->items[kept - 1].end_ns)
            epochs->items[kept++] = *span;
    epochs->count = kept;
}

struct site_verdict {
    struct site key;
    bool is_epoch;
};

typedef MAP(struct site_verdict) site_verdicts;

static bool is_epoch(const struct model *model, const struct epoch_span *candidate,
                     site_verdicts *verdicts)
{
    const struct preset *preset = model_layers(model)->preset;
    const struct site *site = &candidate->site;
    if (!preset)
        return false;
    if (candidate->certain)
        return true;
    bool added;
    struct site_verdict *verdict = MAP_PUT(verdicts, site, &added);
    if (added)
        verdict->is_epoch = roster_selects(model_roster(model), site->process, site->tid, 0) &&
                            condition_holds(preset, &preset->epochs, site, 0);
    return verdict->is_epoch;
}

static struct error *settle(struct model *model)
{
    struct epochs *table = epochs_of(model);
    for (size_t i = 0; i < model_processes(model)->count; i++)
        ARRAY_PUSH(&table->by_process, (epoch_spans){0});
    SCOPED(map_deinit) site_verdicts verdicts = {0};
    ARRAY_EACH(candidate, &table->candidates) {
        const struct process *process = model_process(model, candidate->site.process);
        if (process && is_epoch(model, candidate, &verdicts))
            ARRAY_PUSH(&table->by_process.items[model_process_index(model, process)],
                       candidate->span);
    }
    array_deinit(&table->candidates);
    ARRAY_EACH(epochs, &table->by_process)
        keep_outermost(epochs);
    return NULL;
}

static void deinit(struct model *model)
{
    struct epochs *table = epochs_of(model);
    array_deinit(&table->candidates);
    ARRAY_EACH(epochs, &table->by_process)
        array_deinit(epochs);
    array_deinit(&table->by_process);
    map_deinit(&table->totals);
}

const struct fold epochs_fold = {
    .size = sizeof(struct epochs),
    .takes = BIT(ROW_EPOCH),
    .add = add,
    .drain = drain,
    .outline = outline,
    .settle = settle,
    .deinit = deinit,
};
