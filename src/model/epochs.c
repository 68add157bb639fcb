// Finds each process's epochs: the outermost spans that the preset calls epochs, in time order.
// The events' own epoch tags are not used, because they are often wrong or absent.
#include "model/finishing.h"

static int outer_first(const void *first, const void *second)
{
    const struct span *a = first, *b = second;
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns);
}

static void keep_outermost(struct process *process)
{
    ARRAY_SORT(&process->epochs, outer_first);
    size_t kept = 0;
    ARRAY_EACH(span, &process->epochs)
        if (!kept || span->start_ns >= process->epochs.items[kept - 1].end_ns)
            process->epochs.items[kept++] = *span;
    process->epochs.count = kept;
}

static bool is_epoch(const struct finishing *state, const struct share *share, int64_t site)
{
    if (site == UNKNOWN)
        return true;
    uint32_t operation = share->operations[site];
    return operation != DROPPED &&
           condition_holds(state->preset, &state->preset->epochs,
                           &state->model->operations.items[operation].site, 0);
}

void finish_epochs(struct finishing *state)
{
    struct model *model = state->model;
    ARRAY_EACH(share, &state->shares) {
        ARRAY_EACH(epoch, &share->builder->epochs) {
            struct process_key key = resolve_process(state, epoch->process);
            struct process *process = model_process(model, key.host, key.pid);
            if (process && is_epoch(state, share, epoch->site))
                ARRAY_PUSH(&process->epochs, epoch->span);
        }
        array_deinit(&share->builder->epochs);
    }
    ARRAY_EACH(process, &model->processes)
        keep_outermost(process);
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

bool class_has_role(const struct model *model, uint32_t class)
{
    const struct layers *layers = &model->layers;
    if (!layers->classes.count)
        return false;
    uint64_t roles = layers->loading | BIT(layers->io);
    if (layers->compute != NO_LAYER)
        roles |= BIT(layers->compute);
    return layers->classes.items[class].key.layers & roles;
}
