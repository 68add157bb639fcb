#include "analysis/calls.h"

#include <fnmatch.h>

// Members are 0 where the view does not go by them.
struct group_key {
    atom name, category, service, host, file;
    uint32_t kind;
    int64_t pid;
};

struct error_count {
    atom key;
    int64_t count, time_ns;
};

struct group {
    struct group_key key;
    int64_t kinds[KIND_COUNT]; // A `read` can be of a file or of a pipe.
    bool folded;               // Some of its calls have no duration of their own.
    struct tally tally;
    int64_t figures[ORDER_NAME];
    ARRAY(const struct bin *) latencies;
    MAP(struct error_count) errors;
};

typedef MAP(struct group) group_map;

static void groups_deinit(group_map *groups)
{
    ARRAY_EACH(group, groups) {
        array_deinit(&group->latencies);
        map_deinit(&group->errors);
    }
    map_deinit(groups);
}

static bool matches(const char *patterns, const char *text)
{
    if (!patterns)
        return true;
    bool inverted = patterns[0] == '!';
    patterns += inverted;
    // Names can hold commas and brackets, so the whole text and each part also count as they are.
    bool found = text && strcmp(patterns, text) == 0;
    for (struct slice rest = slice_of(patterns), pattern;
         text && slice_split(&rest, ',', &pattern);)
        found |= slice_is(pattern, text) || fnmatch(atom_text(atom_of(pattern)), text, 0) == 0;
    return found != inverted;
}

static bool is_selected(const struct calls_view *view, const struct operation *operation)
{
    const struct site *site = &operation->site;
    return matches(view->name, atom_text(site->name)) &&
           matches(view->category, atom_text(site->category)) &&
           matches(view->kind, kind_name(site->kind)) &&
           matches(view->service, atom_text(site->service)) &&
           matches(view->file, atom_text(site->file));
}

static struct group_key key_of(unsigned by, const struct site *site)
{
    return (struct group_key){
        by & PER_NAME ? site->name : 0,       by & PER_CATEGORY ? site->category : 0,
        by & PER_SERVICE ? site->service : 0, by & PER_PROCESS ? site->host : 0,
        by & PER_FILE ? site->file : 0,       by & PER_KIND ? site->kind : 0,
        by & PER_PROCESS ? site->pid : 0};
}

static struct group *add_operation(group_map *groups, unsigned by,
                                   const struct operation *operation)
{
    const struct site *site = &operation->site;
    struct group_key key = key_of(by, site);
    bool added;
    struct group *group = MAP_PUT(groups, &key, &added);
    if (added)
        group->tally = EMPTY_TALLY;
    tally_add(&group->tally, &operation->tally);
    group->kinds[site->kind] = add_capped(group->kinds[site->kind], operation->tally.count);
    group->folded |= site->origin == ORIGIN_PROFILE;
    if (operation->tally.errors) {
        struct error_count *error = MAP_GET(&group->errors, &site->error);
        error->count = add_capped(error->count, operation->tally.errors);
        // Only a site with a named error holds nothing but failures.
        error->time_ns =
            site->error && tally_time(&operation->tally) != UNKNOWN && error->time_ns >= 0
                ? add_capped(error->time_ns, operation->tally.time_ns)
                : UNKNOWN;
    }
    return group;
}

static int by_bin(const void *a, const void *b)
{
    return COMPARE((*(const struct bin *const *)a)->key.number,
                   (*(const struct bin *const *)b)->key.number);
}

// The least duration that `percent` of the calls do not exceed.
static int64_t percentile(const struct group *group, int percent)
{
    __int128 timed = 0, seen = 0;
    ARRAY_EACH(bin, &group->latencies)
        timed += (*bin)->count;
    const struct extremes *known = &group->tally.duration;
    if (known->max == UNKNOWN)
        return UNKNOWN; // Totals alone, as of `strace -c`, say nothing of the spread.
    if ((timed - 1) * 100 < timed * percent && !group->folded)
        return known->max;
    ARRAY_EACH(bin, &group->latencies) {
        seen += (*bin)->count;
        if (seen * 100 >= timed * percent)
            return max_i64(min_i64(latency_bin_middle((*bin)->key.number), known->max), known->min);
    }
    return UNKNOWN;
}

static int commonest_first(const void *first, const void *second)
{
    const struct error_count *a = first, *b = second;
    return COMPARE(b->count, a->count) ?: atom_compare(a->key, b->key);
}

static void work_out_figures(struct group *group)
{
    ARRAY_SORT(&group->latencies, by_bin);
    MAP_SORT(&group->errors, commonest_first);
    const struct tally *tally = &group->tally;
    int64_t time_ns = tally_time(tally);
    const int64_t figures[ORDER_NAME] = {
        [ORDER_TIME] = time_ns,
        [ORDER_COUNT] = tally->count,
        [ORDER_ERRORS] = tally->errors,
        [ORDER_MEAN] = time_ns < 0 || !tally->count ? UNKNOWN : time_ns / tally->count,
        [ORDER_P50] = percentile(group, 50),
        [ORDER_P95] = percentile(group, 95),
        [ORDER_P99] = percentile(group, 99),
        [ORDER_MAX] = tally->duration.max,
        [ORDER_BYTES] = tally_bytes(tally),
    };
    memcpy(group->figures, figures, sizeof figures);
}

static int group_order(const void *first, const void *second, void *context)
{
    const struct group *x = first, *y = second;
    const struct group_key *a = &x->key, *b = &y->key;
    enum call_order order = *(const enum call_order *)context;
    int by_figure = order == ORDER_NAME ? 0
                                        : COMPARE(y->figures[order], x->figures[order])
                                              ?: COMPARE(y->tally.count, x->tally.count);
    return by_figure ?: atom_compare(a->name, b->name) ?: atom_compare(a->category, b->category) ?:
           atom_compare(a->service, b->service) ?: atom_compare(a->file, b->file) ?:
           atom_compare(a->host, b->host) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->kind, b->kind);
}

static void gather(const struct model *model, const struct calls_view *view, group_map *groups)
{
    const struct bin *bins = model->bins.items;
    for (size_t i = 0, next = 0; i < model->operations.count; i++) {
        const struct operation *operation = &model->operations.items[i];
        struct group *group =
            is_selected(view, operation) ? add_operation(groups, view->by, operation) : NULL;
        for (; next < model->bins.count && bins[next].key.owner == i; next++)
            if (group && bins[next].key.axis == AXIS_LATENCY)
                ARRAY_PUSH(&group->latencies, &bins[next]);
    }
    ARRAY_EACH(group, groups)
        work_out_figures(group);
    if (groups->items)
        qsort_r(groups->items, groups->count, sizeof *groups->items, group_order,
                (void *)&view->order);
}

static void put_key(struct table *table, unsigned by, const struct group *group, bool one_category)
{
    const struct group_key *key = &group->key;
    if (by & PER_SERVICE)
        table_put(table, "service", "Service", atom_value(key->service));
    if (by & PER_PROCESS) {
        table_put(table, "host", "Host", atom_value(key->host));
        table_put(table, "pid", "Process", id_value(key->pid));
    }
    if (by & PER_FILE)
        table_put(table, "file", "File", path_value(key->file));
    enum kind kind = 0;
    for (enum kind other = 0; other < KIND_COUNT; other++)
        kind = group->kinds[other] > group->kinds[kind] ? other : kind;
    table_put(table, "name", "Name", atom_value(key->name));
    table_put(table, "category", one_category && (by & PER_NAME) ? NULL : "Category",
              atom_value(key->category));
    table_put(table, "kind", by & PER_KIND ? "Kind" : NULL,
              text_value(by & (PER_NAME | PER_KIND) ? kind_name(kind) : NULL));
}

static void put_figures(struct table *table, const struct group *group)
{
    const int64_t *figures = group->figures;
    table_put(table, "count", "Calls", count_value(figures[ORDER_COUNT]));
    table_put(table, "errors", NULL, count_value(figures[ORDER_ERRORS]));
    table_put(table, NULL, "Errors", count_value(figures[ORDER_ERRORS] ?: UNKNOWN));
    table_put(table, "time_ns", "Total", duration_value(figures[ORDER_TIME]));
    table_put(table, "mean_ns", "Mean", duration_value(figures[ORDER_MEAN]));
    table_put(table, "p50_ns", "p50", duration_value(figures[ORDER_P50]));
    table_put(table, "p95_ns", "p95", duration_value(figures[ORDER_P95]));
    table_put(table, "p99_ns", "p99", duration_value(figures[ORDER_P99]));
    table_put(table, "max_ns", "Max", duration_value(figures[ORDER_MAX]));
    table_put(table, "bytes", "Bytes", bytes_value(figures[ORDER_BYTES]));
    table_put(table, "estimated", NULL, boolean_value(group->folded));
    table_end_row(table);
}

static bool has_one_category(const group_map *groups)
{
    ARRAY_EACH(group, groups)
        if (group->key.category != groups->items[0].key.category)
            return false;
    return true;
}

static struct table *add_calls(const group_map *groups, const struct calls_view *view,
                               struct results *results)
{
    struct table *table = results_add(results, "calls", "Calls");
    table->people_limit = 30;
    bool folded = false, timed = false, one_category = has_one_category(groups);
    ARRAY_EACH(group, groups) {
        if (view->only_failed && !group->tally.errors)
            continue;
        put_key(table, view->by, group, one_category);
        put_figures(table, group);
        folded |= group->folded;
        timed |= group->figures[ORDER_TIME] != UNKNOWN;
    }
    table->weight = timed && view->order != ORDER_COUNT ? "time_ns" : "count";
    table->note = atom_text(
        atom_printf("Percentiles are within %.1f%%%s.", LATENCY_ERROR_PCT,
                    folded ? ", but folded calls count at the mean of their profile row" : ""));
    if (!timed)
        table->note = "The input has no durations; strace and renacer record them with -T.";
    return table;
}

static void put_error(struct table *table, unsigned by, const struct group *group,
                      const struct error_count *error)
{
    put_key(table, by, group, true);
    table_put(table, "error", "Error", atom_value(error->key));
    table_put(table, "count", "Calls", count_value(error->count));
    table_put(table, "time_ns", "Total", duration_value(error->time_ns));
    table_end_row(table);
}

static void add_errors(const group_map *groups, unsigned by, struct results *results)
{
    struct table *table = results_add(results, "errors", "Errors");
    table->people_limit = 10;
    table->weight = "count";
    table->on_request = true;
    put_error(table, by, &(struct group){0}, &(struct error_count){0});
    table_clear(table);
    ARRAY_EACH(group, groups) {
        ARRAY_EACH(error, &group->errors) {
            put_error(table, by, group, error);
            table->on_request &= !error->key; // Without names it says nothing new.
        }
    }
}

static unsigned usual_dimensions(const struct model *model)
{
    ARRAY_EACH(operation, &model->operations)
        if (operation->site.service != model->operations.items[0].site.service)
            return PER_NAME | PER_SERVICE;
    return PER_NAME;
}

static struct calls_view complete_view(const struct model *model, struct calls_view view)
{
    view.by = view.by ?: usual_dimensions(model);
    view.by |= view.by & PER_NAME ? PER_CATEGORY : 0;
    return view;
}

struct table *analyse_calls_view(const struct model *model, const struct calls_view *view,
                                 struct results *results)
{
    struct calls_view complete = complete_view(model, *view);
    SCOPED(groups_deinit) group_map groups = {0};
    gather(model, &complete, &groups);
    struct table *table = add_calls(&groups, &complete, results);
    add_errors(&groups, complete.by, results);
    return table;
}

struct table *analyse_calls(const struct model *model, struct results *results)
{
    struct calls_view view = complete_view(model, (struct calls_view){0});
    SCOPED(groups_deinit) group_map groups = {0};
    gather(model, &view, &groups);
    return add_calls(&groups, &view, results);
}
