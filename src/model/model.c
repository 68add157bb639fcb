#include "model/model.h"

#include "model/fold.h"
#include "model/heap/follower.h"
#include "model/tables/calls/operations.h"
#include "model/tables/samples.h"

#include <stdlib.h>

extern const struct fold runs_fold, grid_fold, processes_fold, counters_fold, heaps_fold,
    operations_fold, layers_fold, epochs_fold, accesses_fold, timeline_fold, samples_fold,
    code_fold, benchmarks_fold, negative_times_fold, events_fold, gpus_fold, records_fold,
    losses_fold;

static const struct fold *const folds[TABLE_COUNT] = {
    [TABLE_RUNS] = &runs_fold,
    [TABLE_GRID] = &grid_fold,
    [TABLE_PROCESSES] = &processes_fold,
    [TABLE_COUNTERS] = &counters_fold,
    [TABLE_HEAPS] = &heaps_fold,
    [TABLE_OPERATIONS] = &operations_fold,
    [TABLE_LAYERS] = &layers_fold,
    [TABLE_EPOCHS] = &epochs_fold,
    [TABLE_ACCESSES] = &accesses_fold,
    [TABLE_TIMELINE] = &timeline_fold,
    [TABLE_SAMPLES] = &samples_fold,
    [TABLE_CODE] = &code_fold,
    [TABLE_BENCHMARKS] = &benchmarks_fold,
    [TABLE_NEGATIVE_TIMES] = &negative_times_fold,
    [TABLE_EVENTS] = &events_fold,
    [TABLE_GPUS] = &gpus_fold,
    [TABLE_RECORDS] = &records_fold,
    [TABLE_LOSSES] = &losses_fold,
};

static void take_calls(struct sink *sink, const struct call *calls, size_t count)
{
    operations_add_calls((struct model *)sink, calls, count);
    if (sink->log)
        log_add_calls(sink->log, calls, count);
}

static void take_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    samples_add((struct model *)sink, samples, count);
    if (sink->log)
        log_add_samples(sink->log, samples, count);
}

static void take_row(struct sink *sink, enum row_kind kind, const void *row)
{
    if (kind == ROW_SAMPLE)
        take_samples(sink, row, 1);
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        if (folds[id]->takes & BIT(kind))
            folds[id]->add((struct model *)sink, kind, row);
}

static struct heap_sink *take_heap(struct sink *sink, const struct heap_facts *facts)
{
    return follow_heap((struct model *)sink, facts);
}

void model_init(struct model *model, const struct query *query)
{
    *model = (struct model){
        .sink = {.calls = take_calls, .samples = take_samples, .row = take_row, .heap = take_heap},
        .query = query,
        .threads = query->threads,
        .run = UNKNOWN_RUN,
        .extent = NO_SPAN,
    };
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        model->tables[id] = xcalloc(1, folds[id]->size);
        if (folds[id]->init)
            folds[id]->init(model);
    }
}

void model_deinit(struct model *model)
{
    for (enum table_id id = TABLE_COUNT; id-- > 0;) {
        if (model->tables[id] && folds[id]->deinit)
            folds[id]->deinit(model);
        free(model->tables[id]);
    }
    array_deinit(&model->cautions);
    *model = (struct model){0};
}

void model_merge(struct model *into, struct model *from)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        if (folds[id]->adopt)
            folds[id]->adopt(into, from);
    // The log has had these rows already.
    struct log_part *log = into->sink.log;
    into->sink.log = NULL;
    model_drain(from, &into->sink);
    into->sink.log = log;
}

void model_drain(struct model *model, struct sink *sink)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        if (folds[id]->drain)
            folds[id]->drain(model, sink);
}

void model_outline(const struct model *model, struct sink *sink)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        if (folds[id]->outline)
            folds[id]->outline(model, sink);
}

struct error *model_settle(struct model *model)
{
    model->sink.log = NULL; // What the tables now tell each other are no events.
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        if (folds[id]->settle)
            TRY(folds[id]->settle(model));
    return NULL;
}

struct error *model_complete(struct model *model)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        if (folds[id]->complete)
            TRY(folds[id]->complete(model));
    model->query = NULL;
    return NULL;
}

void model_caution(struct model *model, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED(free_pointer) char *caution = xvasprintf(format, arguments);
    va_end(arguments);
    ARRAY_PUSH(&model->cautions, atom_of_string(caution));
}
