// Joins the builders' sites into the model's operations.
#include "model/finishing.h"

struct source {
    struct site_row *row;
    uint32_t process;
    uint32_t *operation_out;
};

static int site_order(const struct site *a, const struct site *b)
{
    return COMPARE(a->tid, b->tid) ?: atom_compare(a->service, b->service) ?:
           atom_compare(a->category, b->category) ?: atom_compare(a->name, b->name) ?:
           COMPARE(a->kind, b->kind) ?: atom_compare(a->error, b->error) ?:
           stack_compare(a->stack, b->stack) ?: COMPARE(a->origin, b->origin) ?:
           atom_compare(a->file, b->file);
}

static int source_order(const void *first, const void *second)
{
    const struct source *a = first, *b = second;
    return COMPARE(a->process, b->process) ?: site_order(&a->row->key, &b->row->key);
}

static void resolve_site(struct finishing *state, struct site *site)
{
    site->host = resolve_alias(state, ALIAS_HOST, site->aliased, site->host);
    atom file = resolve_alias(state, ALIAS_FILE, site->aliased, site->file);
    site->aliased &= file == site->file ? ALIAS_FILE : 0; // Stays set if nothing names the hash.
    site->file = file;
}

static void add_source(struct model *model, const struct source *source, int64_t *unnamed)
{
    struct site site = source->row->key;
    struct operation *last = model->operations.count ? ARRAY_LAST(&model->operations) : NULL;
    if (!last || last->process != source->process || site_order(&last->site, &site) != 0) {
        last = ARRAY_ADD(&model->operations);
        site.aliased = 0;
        *last = (struct operation){site, source->process, 0, EMPTY_TALLY};
    }
    tally_add(&last->tally, &source->row->tally);
    *source->operation_out = (uint32_t)(model->operations.count - 1);
    if (source->row->key.aliased)
        *unnamed = add_capped(*unnamed, source->row->tally.count);
}

void finish_operations(struct finishing *state)
{
    struct model *model = state->model;
    SCOPED(array_deinit) ARRAY(struct source) sources = {0};
    ARRAY_EACH(share, &state->shares) {
        struct builder *builder = share->builder;
        map_index_deinit(&builder->sites.index);
        share->operations = xcalloc(builder->sites.count, sizeof *share->operations);
        for (size_t i = 0; i < builder->sites.count; i++) {
            struct site_row *row = &builder->sites.items[i];
            resolve_site(state, &row->key);
            share->operations[i] = DROPPED;
            if (share->processes[row->lane] != DROPPED &&
                query_selects_thread(state->query, state->model, site_process(&row->key),
                                     row->key.tid, 0))
                ARRAY_PUSH(&sources, (struct source){row, share->processes[row->lane],
                                                     &share->operations[i]});
        }
    }
    ARRAY_SORT(&sources, source_order);
    int64_t unnamed = 0;
    ARRAY_EACH(source, &sources)
        add_source(model, source, &unnamed);
    losses_note(&model->losses, LOSS_WARNING,
                "a call's file hash is defined nowhere, and is shown in place of the path", unnamed,
                NULL);

    ARRAY_EACH(share, &state->shares) {
        map_deinit(&share->builder->sites);
        ARRAY_EACH(bin, &share->builder->bins) {
            bin->key.owner = share->operations[bin->key.owner];
            if (bin->key.owner != DROPPED)
                bins_add(&model->bins, bin);
        }
        map_deinit(&share->builder->bins);
    }
}

static int bin_order(const void *first, const void *second)
{
    const struct bin_key *a = first, *b = second;
    return COMPARE(a->owner, b->owner) ?: COMPARE(a->axis, b->axis) ?:
           COMPARE(a->number, b->number);
}

void compact_operations(struct model *model)
{
    SCOPED(free_pointer) uint32_t *moved = xcalloc(model->operations.count, sizeof *moved);
    ARRAY_EACH(process, &model->processes)
        ARRAY_EACH(cell, &process->cells)
            moved[cell->operation] = true; // It may stand for others, with no calls of its own.
    size_t kept = 0;
    for (size_t i = 0; i < model->operations.count; i++) {
        bool used = moved[i] || model->operations.items[i].tally.count;
        moved[i] = used ? (uint32_t)kept : DROPPED;
        if (used)
            model->operations.items[kept++] = model->operations.items[i];
    }
    model->operations.count = kept;
    ARRAY_EACH(process, &model->processes)
        ARRAY_EACH(cell, &process->cells)
            cell->operation = moved[cell->operation];
    ARRAY_EACH(bin, &model->bins)
        bin->key.owner = moved[bin->key.owner];
    MAP_SORT(&model->bins, bin_order);
    while (model->bins.count && ARRAY_LAST(&model->bins)->key.owner == DROPPED)
        model->bins.count--;
}
