// Joins the builders' heaps, and adds up their sizes for each host and bucket.
#include "model/finishing.h"

static int owner_order(const struct heap_owner *a, const struct heap_owner *b)
{
    return process_key_compare(a->process, b->process) ?: COMPARE(a->tid, b->tid);
}

// One pid may come twice, from two files, so rows are ordered by all that they hold.
static int process_order(const void *first, const void *second)
{
    const struct heap_process *a = first, *b = second;
    return process_key_compare(a->facts.process, b->facts.process) ?:
           COMPARE(a->facts.start_ns, b->facts.start_ns) ?: COMPARE(a->facts.detail, b->facts.detail) ?:
           COMPARE(a->peak_bytes, b->peak_bytes) ?: COMPARE(a->peak_at_ns, b->peak_at_ns);
}

static int bin_order(const void *first, const void *second)
{
    const struct heap_bin *a = first, *b = second;
    return owner_order(&a->owner, &b->owner) ?: COMPARE(a->axis, b->axis) ?:
           COMPARE(a->number, b->number) ?: memcmp(&a->amount, &b->amount, sizeof a->amount);
}

static int lifetime_order(const void *first, const void *second)
{
    const struct heap_lifetime *a = first, *b = second;
    return owner_order(&a->owner, &b->owner) ?: stack_compare(a->stack, b->stack) ?:
           memcmp(&a->lifetimes, &b->lifetimes, sizeof a->lifetimes);
}

static bool is_selected(const struct finishing *state, const struct heap_owner *owner)
{
    return model_process(state->model, owner->process.host, owner->process.pid) &&
           query_selects_thread(state->query, state->model, owner->process, owner->tid, 0);
}

struct host_curve {
    atom key;
    int64_t first, last; // Buckets.
    double *changes;     // From the bucket before.
};

typedef MAP(struct host_curve) curve_map;

static int64_t bucket_of(const struct grid *grid, int64_t at_ns)
{
    int64_t bucket = (max_i64(at_ns, grid->origin_ns) - grid->origin_ns) / grid->granularity_ns;
    return min_i64(bucket, grid->buckets - 1);
}

static void hold(struct host_curve *host, int64_t first, int64_t last, int64_t bytes)
{
    if (first > last)
        return;
    host->changes[first] += (double)bytes;
    host->changes[last + 1] -= (double)bytes;
    host->first = min_i64(host->first, first);
    host->last = max_i64(host->last, last);
}

static void add_curve(curve_map *hosts, const struct model *model, const struct heap_curve *curve)
{
    const struct grid *grid = &model->grid;
    const struct process *process = model_process(model, curve->process.host, curve->process.pid);
    if (!process || !curve->steps.count)
        return;
    struct host_curve *host = MAP_GET(hosts, &curve->process.host);
    if (!host->changes)
        *host = (struct host_curve){host->key, grid->buckets, 0,
                                    xcalloc((size_t)grid->buckets + 1, sizeof *host->changes)};
    int64_t highest = 0;
    ARRAY_EACH(step, &curve->steps) {
        bool is_last = step == ARRAY_LAST(&curve->steps);
        int64_t bucket = bucket_of(grid, step->at_ns);
        int64_t next = is_last ? max_i64(bucket_of(grid, process->facts.last_ns), bucket) + 1
                               : bucket_of(grid, step[1].at_ns);
        highest = max_i64(highest, step->highest_bytes);
        if (next <= bucket)
            continue;
        hold(host, bucket, bucket, highest);
        hold(host, bucket + 1, next - 1, step->last_bytes);
        highest = 0;
    }
}

static void put_counters(struct model *model, const struct host_curve *host)
{
    const struct grid *grid = &model->grid;
    struct counter counter = {{host->key, 0, UNKNOWN}, atom_of_string(HEAP_COUNTER)};
    for (int64_t bucket = host->first; bucket <= host->last; bucket++) {
        counter.at_ns = grid->origin_ns + bucket * grid->granularity_ns;
        counter.value += host->changes[bucket];
        if (grid_includes(grid, counter.at_ns, grid->granularity_ns))
            ARRAY_PUSH(&model->counters, counter);
    }
}

void finish_heaps(struct finishing *state)
{
    struct model *model = state->model;
    struct heap_tables *all = &model->heap;
    SCOPED(map_deinit) curve_map hosts = {0};
    ARRAY_EACH(share, &state->shares) {
        const struct heap_share *heaps = &share->builder->heaps;
        ARRAY_EACH(heap, &heaps->tables.processes)
            if (model_process(model, heap->facts.process.host, heap->facts.process.pid))
                ARRAY_PUSH(&all->processes, *heap);
        ARRAY_EACH(bin, &heaps->tables.bins)
            if (is_selected(state, &bin->owner))
                ARRAY_PUSH(&all->bins, *bin);
        ARRAY_EACH(lifetime, &heaps->tables.lifetimes)
            if (is_selected(state, &lifetime->owner))
                ARRAY_PUSH(&all->lifetimes, *lifetime);
        ARRAY_EACH(curve, &heaps->curves)
            add_curve(&hosts, model, curve);
    }
    ARRAY_SORT(&all->processes, process_order);
    ARRAY_SORT(&all->bins, bin_order);
    ARRAY_SORT(&all->lifetimes, lifetime_order);
    ARRAY_EACH(host, &hosts) {
        put_counters(model, host);
        free(host->changes);
    }
}

struct error *replay_heaps(struct finishing *state)
{
    const struct heap_query *asked = &state->query->heap;
    enum heap_detail least = HEAP_TIMESTAMPS;
    bool any = false, stored = false;
    ARRAY_EACH(share, &state->shares) {
        TRY(heap_share_replay(share->builder, &state->model->grid));
        ARRAY_EACH(heap, &share->builder->heaps.tables.processes) {
            least = heap->facts.detail > least ? heap->facts.detail : least;
            any = true;
            stored |= share->builder->stored.runs > 0;
        }
    }
    const char *option = asked->has_instant     ? "--at"
                         : asked->surviving     ? "--surviving"
                         : asked->has_threshold ? "--temporary-threshold"
                                                : NULL;
    if (any && !option && query_has_window(state->query) && (state->query->needs & NEED_HEAP))
        option = state->query->since_ns ? "--since" : "--until";
    if (!option)
        return NULL;
    if (!any)
        return error_new("%s needs allocations, and the input has none; record with `sonde record "
                         "--heap --allocation-timestamps`",
                         option);
    if (stored)
        return error_new("%s needs single allocations, and a stored run has only totals; give the "
                         "capture that it was imported from",
                         option);
    enum heap_detail needed =
        asked->has_instant || asked->surviving ? HEAP_TIMESTAMPS : HEAP_EVENTS;
    return least > needed ? error_new("%s needs %s", option, heap_detail_advice(needed, least))
                          : NULL;
}
