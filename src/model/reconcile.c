// DFAnalyzer's rule for hybrid traces: a profile row is dropped when traced calls share its key.
// That is right only for two recordings of the same calls, so it is not the default.
#include "model/finishing.h"
#include "model/timeline.h"

struct traced {
    struct traced_key {
        int64_t tid, bucket;
        uint64_t tags;
        uint32_t process;
        atom category, name, file;
    } key;
};

static struct traced_key key_of(const struct finishing *state, const struct timeline_row *row)
{
    const struct operation *operation = row->operation;
    const struct site *site = &operation->site;
    return (struct traced_key){site->tid,
                               row->bucket,
                               state->preset ? model_class(state->model, operation)->tags : 0,
                               operation->process,
                               site->category,
                               site->name,
                               state->query->trace_wins_by_file ? site->file : 0};
}

static void total_again(struct finishing *state)
{
    struct model *model = state->model;
    bin_map bins = {0};
    ARRAY_EACH(bin, &model->bins)
        if (model->operations.items[bin->key.owner].site.origin == ORIGIN_TRACE)
            bins_add(&bins, bin);
    ARRAY_EACH(operation, &model->operations)
        if (operation->site.origin == ORIGIN_PROFILE)
            operation->tally = EMPTY_TALLY;
    struct timeline timeline = {.model = model};
    map_deinit(&model->epoch_totals);
    for (struct timeline_row row; timeline_next(&timeline, &row);) {
        bool folded = row.operation->site.origin == ORIGIN_PROFILE;
        if (row.epoch && class_has_role(model, row.operation->class))
            epoch_totals_add(&model->epoch_totals,
                             &(struct epoch_total){{row.epoch, row.operation->class},
                                                   row.tally.count,
                                                   row.tally.time_ns,
                                                   tally_bytes(&row.tally),
                                                   folded});
        if (!folded)
            continue;
        uint32_t index = (uint32_t)(row.operation - model->operations.items);
        tally_add(&model->operations.items[index].tally, &row.tally);
        bins_add_tally(&bins, index, &row.tally, state->query->needs & NEED_LATENCY);
    }
    map_deinit(&model->bins);
    model->bins = bins;
}

void let_traces_win(struct finishing *state)
{
    struct model *model = state->model;
    const struct grid *grid = &model->grid;
    SCOPED(map_deinit) MAP(struct traced) traced = {0};
    struct timeline timeline = {.model = model};
    for (struct timeline_row row; timeline_next(&timeline, &row);) {
        struct traced_key key = key_of(state, &row);
        if (row.operation->site.origin == ORIGIN_TRACE)
            (void)MAP_GET(&traced, &key);
    }

    SCOPED(array_deinit) ARRAY(struct cell) kept = {0};
    int64_t dropped[KIND_COUNT] = {0};
    timeline = (struct timeline){.model = model};
    for (struct timeline_row row; timeline_next(&timeline, &row);) {
        const struct site *site = &row.operation->site;
        struct traced_key key = key_of(state, &row);
        if (site->origin == ORIGIN_PROFILE && MAP_FIND(&traced, &key)) {
            dropped[site->kind] = add_capped(dropped[site->kind], row.tally.count);
            continue;
        }
        int64_t start_ns =
            row.bucket == UNKNOWN ? NO_TIME : grid->origin_ns + row.bucket * grid->granularity_ns;
        ARRAY_PUSH(&kept, (struct cell){(uint32_t)(row.operation - model->operations.items), 1,
                                        row.epoch, row.estimated, start_ns, row.tally});
    }
    ARRAY_EACH(process, &model->processes)
        process->cells.count = 0;
    ARRAY_EACH(cell, &kept)
        ARRAY_PUSH(&model->processes.items[model->operations.items[cell->operation].process].cells,
                   *cell);
    total_again(state);

    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        losses_note(&model->losses, LOSS_WARNING,
                    atom_text(atom_printf("--reconcile trace-wins dropped folded calls of kind %s",
                                          kind_name(kind))),
                    dropped[kind], NULL);
}
