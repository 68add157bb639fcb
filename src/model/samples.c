// Joins the builders' samples: over the whole run, or by bucket with NEED_SAMPLE_TIMELINE.
#include "base/number.h"
#include "model/call_records.h"
#include "model/finishing.h"
#include "model/timeline.h"

static void add_row(struct model *model, const struct sample_key *key, int64_t start_ns,
                    int64_t count, int64_t value)
{
    if (!count && !value)
        return;
    struct sample_row *row = MAP_GET(&model->samples, (&(struct sample_row_key){*key, start_ns}));
    row->count = add_capped(row->count, count);
    row->value = add_capped(row->value, value);
}

static void add_timed(struct finishing *state, const struct sample_key *key, int64_t at_ns,
                      int64_t width_ns, const struct tally *amounts)
{
    struct model *model = state->model;
    const struct grid *grid = &model->grid;
    if (!grid_includes(grid, at_ns, at_ns == NO_TIME ? 0 : width_ns))
        return;
    if (at_ns == NO_TIME || !(state->query->needs & NEED_SAMPLE_TIMELINE)) {
        add_row(model, key, NO_TIME, amounts->count, amounts->bytes);
        return;
    }
    int64_t start_ns = floor_to(at_ns, grid->granularity_ns, grid->origin_ns);
    int64_t parts = max_i64(width_ns / grid->granularity_ns, 1);
    for (int64_t i = 0; i < parts; i++) {
        struct tally part = tally_part(amounts, i, parts, false);
        add_row(model, key, start_ns + i * grid->granularity_ns, part.count, part.bytes);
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
                      thread_is_selected(state, (struct process_key){key->host, 0, key->pid},
                                         key->tid, key->thread);
        if (selected[i])
            add_row(state->model, key, NO_TIME, total->count, total->value);
    }

    int64_t width_ns = builder->stored.runs ? builder->stored.grid.granularity_ns : 0;
    struct journal_reader reader;
    journal_reader_init(&reader, &builder->sample_journal.blocks);
    for (struct journal_record record; journal_read(&reader, &record);) {
        uint64_t index = varint_get(&record.payload);
        struct tally amounts = EMPTY_TALLY; // Split as calls are, with the value for bytes.
        amounts.count = get_amount(&record.payload);
        amounts.bytes = get_amount(&record.payload);
        if (selected[index])
            add_timed(state, &builder->samples.items[index].key, record.at_ns, width_ns, &amounts);
    }
    map_deinit(&builder->samples);
    return journal_reader_finish(&reader);
}

static int row_order(const void *first, const void *second)
{
    const struct sample_row_key *x = first, *y = second;
    const struct sample_key *a = &x->sample, *b = &y->sample;
    return atom_compare(a->metric, b->metric) ?: atom_compare(a->unit, b->unit) ?:
           atom_compare(a->host, b->host) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?:
           atom_compare(a->thread, b->thread) ?: stack_compare(a->stack, b->stack) ?:
           COMPARE(x->start_ns, y->start_ns);
}

struct error *finish_samples(struct finishing *state)
{
    ARRAY_EACH(share, &state->shares)
        TRY(add_share(state, share));
    MAP_SORT(&state->model->samples, row_order);
    return NULL;
}
