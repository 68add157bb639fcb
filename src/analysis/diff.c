#include "analysis/diff.h"

#include <math.h>

enum metric {
    METRIC_TIME,
    METRIC_COUNT,
    METRIC_BYTES,
    METRICS,
};

static const struct {
    const char *name;
    enum unit unit;
} metrics[METRICS] = {{"time", UNIT_DURATION}, {"count", UNIT_COUNT}, {"bytes", UNIT_BYTES}};

struct change {
    struct change_key {
        atom domain, name;
        uint32_t metric;
    } key;
    int64_t amounts[2]; // Base and new.
    bool present[2];
    double effect; // The change as a share of the metric's total in its domain.
};

typedef MAP(struct change) change_map;

static atom domain_of(const struct site *site)
{
    struct slice category = atom_slice(site->category);
    if (slice_is(category, "posix") || slice_is(category, "stdio"))
        return atom_of_string("io");
    return atom_of_string(slice_is(category, "syscall") ? "syscall" : "span");
}

static void add_side(change_map *changes, change_map *totals, const struct model *model, int side)
{
    ARRAY_EACH(operation, &model->operations) {
        const struct tally *tally = &operation->tally;
        const int64_t amounts[METRICS] = {tally_time(tally), tally->count, tally_bytes(tally)};
        for (uint32_t metric = 0; metric < METRICS; metric++) {
            if (amounts[metric] == UNKNOWN)
                continue;
            struct change_key key = {domain_of(&operation->site), operation->site.name, metric};
            struct change *rows[] = {
                MAP_GET(changes, &key),
                MAP_GET(totals, (&(struct change_key){key.domain, 0, metric}))};
            for (size_t i = 0; i < COUNT_OF(rows); i++) {
                rows[i]->amounts[side] = add_capped(rows[i]->amounts[side], amounts[metric]);
                rows[i]->present[side] = true;
            }
        }
    }
}

static int largest_first(const void *first, const void *second)
{
    const struct change *a = first, *b = second;
    return COMPARE(b->effect, a->effect) ?: atom_compare(a->key.domain, b->key.domain) ?:
           atom_compare(a->key.name, b->key.name) ?: COMPARE(a->key.metric, b->key.metric);
}

static const char *verdict_of(const struct change *change)
{
    if (!change->present[0] || !change->present[1])
        return change->present[1] ? "new" : "vanished";
    if (change->amounts[0] == change->amounts[1])
        return "unchanged";
    if (change->key.metric == METRIC_TIME)
        return "inconclusive";
    return change->amounts[1] > change->amounts[0] ? "increased" : "decreased";
}

static void put_change(struct table *table, const struct change *change)
{
    int64_t base = change->amounts[0], new = change->amounts[1];
    enum unit unit = metrics[change->key.metric].unit;
    table_put(table, "domain", "Domain", atom_value(change->key.domain));
    table_put(table, "name", "Name", atom_value(change->key.name));
    table_put(table, "metric", "Metric", text_value(metrics[change->key.metric].name));
    table_put(table, "base", "Base", amount_value(unit, base));
    table_put(table, "new", "New", amount_value(unit, new));
    table_put(table, "change_pct", "Change",
              base ? real_value(UNIT_CHANGE, 100 * (double)(new - base) / (double)base) : NO_VALUE);
    table_put(table, "verdict", "Verdict", text_value(verdict_of(change)));
    table_end_row(table);
}

// A side that has the calls but not this metric of them did not record it.
static bool is_comparable(const change_map *changes, const struct change *change)
{
    const struct change *calls = MAP_FIND(
        changes, (&(struct change_key){change->key.domain, change->key.name, METRIC_COUNT}));
    return calls && calls->present[0] == change->present[0] &&
           calls->present[1] == change->present[1];
}

void analyse_changes(const struct model *base, const struct model *new, struct results *results)
{
    SCOPED(map_deinit) change_map changes = {0}, totals = {0};
    add_side(&changes, &totals, base, 0);
    add_side(&changes, &totals, new, 1);
    SCOPED(array_deinit) ARRAY(struct change) sorted = {0};
    ARRAY_EACH(change, &changes) {
        const struct change *total =
            MAP_GET(&totals, (&(struct change_key){change->key.domain, 0, change->key.metric}));
        change->effect = fabs((double)(change->amounts[1] - change->amounts[0])) /
                         (double)(max_i64(total->amounts[0], total->amounts[1]) ?: 1);
        if (is_comparable(&changes, change))
            ARRAY_PUSH(&sorted, *change);
    }
    ARRAY_SORT(&sorted, largest_first);

    struct table *table = results_add(results, "changes", "Changes");
    table->people_limit = 30;
    table->note =
        "Counts and bytes are exact. One run a side cannot tell a change in time from noise.";
    ARRAY_EACH(change, &sorted)
        put_change(table, change);
}
