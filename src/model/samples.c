// Joins the builders' samples: over the whole run, by bucket with NEED_SAMPLE_TIMELINE, or one by
// one with NEED_SAMPLE_ORDER.
#include "base/number.h"
#include "model/call_records.h"
#include "model/finishing.h"
#include "model/timeline.h"

static void add_row(struct model *model, const struct sample_total *total, int64_t start_ns)
{
    if (!total->count && !total->value && !total->fraction)
        return;
    struct sample_row_key key = {total->key, start_ns};
    // A heap's threads may be named after they have allocated.
    if (!key.sample.thread && model->heap.processes.count && metric_is_heap(key.sample.metric))
        key.sample.thread =
            model_thread_name(model, key.sample.host, key.sample.pid, key.sample.tid);
    struct sample_row *row = MAP_GET(&model->samples, &key);
    SAMPLE_ADD(row, total);
    row->preferred |= total->preferred;
}

static void add_timed(struct finishing *state, struct sample_total total, int64_t at_ns,
                      int64_t width_ns)
{
    struct model *model = state->model;
    const struct grid *grid = &model->grid;
    if (!grid_includes(grid, at_ns, at_ns == NO_TIME ? 0 : width_ns))
        return;
    if (at_ns == NO_TIME || !(state->query->needs & NEED_SAMPLE_TIMELINE)) {
        add_row(model, &total, NO_TIME);
        return;
    }
    struct tally amounts = EMPTY_TALLY; // Split as calls are, with the value for bytes.
    amounts.count = total.count;
    amounts.bytes = total.value;
    int64_t start_ns = floor_to(at_ns, grid->granularity_ns, grid->origin_ns);
    int64_t parts = max_i64(width_ns / grid->granularity_ns, 1);
    for (int64_t i = 0; i < parts; i++) {
        struct tally part = tally_part(&amounts, i, parts, false);
        total.count = part.count;
        total.value = part.bytes;
        add_row(model, &total, start_ns + i * grid->granularity_ns);
        total.fraction = 0;
    }
}

static struct error *add_share(struct finishing *state, const struct share *share)
{
    struct builder *builder = share->builder;
    SCOPED(free_pointer) bool *selected = xcalloc(builder->samples.count, sizeof *selected);
    for (size_t i = 0; i < builder->samples.count; i++) {
        const struct sample_total *total = &builder->samples.items[i];
        const struct sample_key *key = &total->key;
        selected[i] = share->processes[total->lane] != DROPPED &&
                      query_selects_thread(state->query, state->model,
                                           (struct process_key){key->host, 0, key->pid}, key->tid,
                                           key->thread);
        if (selected[i])
            add_row(state->model, total, NO_TIME);
    }

    int64_t width_ns = builder->stored.runs ? builder->stored.grid.granularity_ns : 0;
    ARRAY_EACH(sample, &builder->single_samples) {
        const struct sample_total *total = MAP_FIND(&builder->samples, &sample->key);
        if (total && selected[total - builder->samples.items] &&
            grid_includes(&state->model->grid, sample->at_ns,
                          sample->at_ns == NO_TIME ? 0 : width_ns))
            ARRAY_PUSH(&state->singles, *sample);
    }
    array_deinit(&builder->single_samples);

    TRY(journal_close(&builder->sample_journal));
    struct journal_reader reader;
    journal_reader_init(&reader, &builder->sample_journal.blocks);
    for (struct journal_record record; journal_read(&reader, &record);) {
        uint64_t index = varint_get(&record.payload);
        struct sample_total total = builder->samples.items[index];
        total.count = get_amount(&record.payload);
        total.value = get_amount(&record.payload);
        total.fraction = (uint32_t)varint_get(&record.payload);
        if (selected[index])
            add_timed(state, total, record.at_ns, width_ns);
    }
    map_deinit(&builder->samples);
    return journal_reader_finish(&reader);
}

static int thread_order(const struct sample_key *a, const struct sample_key *b)
{
    return atom_compare(a->metric, b->metric) ?: atom_compare(a->unit, b->unit) ?:
           atom_compare(a->host, b->host) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static int key_order(const struct sample_key *a, const struct sample_key *b)
{
    return thread_order(a, b) ?: atom_compare(a->thread, b->thread) ?:
           stack_compare(a->stack, b->stack);
}

static int row_order(const void *first, const void *second)
{
    const struct sample_row_key *a = first, *b = second;
    return key_order(&a->sample, &b->sample) ?: COMPARE(a->start_ns, b->start_ns);
}

static int time_order(const void *first, const void *second)
{
    const struct sample *a = first, *b = second;
    return thread_order(&a->key, &b->key) ?: COMPARE(a->at_ns, b->at_ns) ?:
           place_compare(a->place, b->place) ?: key_order(&a->key, &b->key);
}

struct error *gather_samples(struct finishing *state)
{
    ARRAY_EACH(share, &state->shares)
        TRY(add_share(state, share));
    return NULL;
}

void sort_samples(struct finishing *state)
{
    sample_map *rows = &state->model->samples;
    MAP_SORT(rows, row_order);
    ARRAY_SORT(&state->singles, time_order);
    ARRAY_EACH(one, &state->singles)
        ARRAY_PUSH(
            rows,
            (struct sample_row){
                {one->key, one->at_ns}, one->count, one->value, one->fraction, one->preferred});
}
