#include "analysis/calls.h"

struct function {
    struct function_key {
        atom category, name;
    } key;
    enum kind kind;
    bool folded; // Some of its calls have no duration of their own.
    struct tally tally;
    ARRAY(const struct bin *) latencies;
};

static int by_bin(const void *a, const void *b)
{
    return COMPARE((*(const struct bin *const *)a)->key.number,
                   (*(const struct bin *const *)b)->key.number);
}

// The least duration that `percent` of the calls do not exceed.
static int64_t percentile(const struct function *function, int percent)
{
    __int128 timed = 0, seen = 0;
    ARRAY_EACH(bin, &function->latencies)
        timed += (*bin)->count;
    ARRAY_EACH(bin, &function->latencies) {
        seen += (*bin)->count;
        if (seen * 100 >= timed * percent)
            return max_i64(
                min_i64(latency_bin_middle((*bin)->key.number), function->tally.duration.max),
                function->tally.duration.min);
    }
    return UNKNOWN;
}

static int longest_first(const void *first, const void *second)
{
    const struct function *a = first, *b = second;
    return COMPARE(b->tally.time_ns, a->tally.time_ns) ?: COMPARE(b->tally.count, a->tally.count) ?:
           atom_compare(a->key.name, b->key.name) ?: atom_compare(a->key.category, b->key.category);
}

static void put_function(struct table *table, const struct function *function)
{
    const struct tally *tally = &function->tally;
    int64_t time_ns = tally_time(tally);
    table_put(table, "name", "Name", atom_value(function->key.name));
    table_put(table, "category", "Category", atom_value(function->key.category));
    table_put(table, "kind", NULL, text_value(kind_name(function->kind)));
    table_put(table, "count", "Calls", count_value(tally->count));
    table_put(table, "errors", NULL, count_value(tally->errors));
    table_put(table, NULL, "Errors", count_value(tally->errors ?: UNKNOWN));
    table_put(table, "time_ns", "Total", duration_value(time_ns));
    table_put(table, "mean_ns", "Mean",
              duration_value(time_ns < 0 || !tally->count ? UNKNOWN : time_ns / tally->count));
    table_put(table, "p50_ns", "p50", duration_value(percentile(function, 50)));
    table_put(table, "p95_ns", NULL, duration_value(percentile(function, 95)));
    table_put(table, "p99_ns", "p99", duration_value(percentile(function, 99)));
    table_put(table, "max_ns", "Max", duration_value(tally->duration.max));
    table_put(table, "bytes", "Bytes", bytes_value(tally_bytes(tally)));
    table_put(table, "estimated", NULL, boolean_value(function->folded));
    table_end_row(table);
}

struct table *analyse_calls(const struct model *model, struct results *results)
{
    SCOPED(map_deinit) MAP(struct function) functions = {0};
    const struct bin *bin = model->bins.items;
    bool folded = false;
    for (size_t i = 0, next_bin = 0; i < model->operations.count; i++) {
        const struct operation *operation = &model->operations.items[i];
        struct function_key key = {operation->site.category, operation->site.name};
        bool added;
        struct function *function = MAP_PUT(&functions, &key, &added);
        if (added)
            *function = (struct function){key, operation->site.kind, .tally = EMPTY_TALLY};
        tally_add(&function->tally, &operation->tally);
        function->folded |= operation->site.origin == ORIGIN_PROFILE;
        folded |= function->folded;
        for (; next_bin < model->bins.count && bin[next_bin].key.owner == i; next_bin++)
            if (bin[next_bin].key.axis == AXIS_LATENCY)
                ARRAY_PUSH(&function->latencies, &bin[next_bin]);
    }
    MAP_SORT(&functions, longest_first);

    struct table *table = results_add(results, "calls", "Calls");
    table->people_limit = 30;
    table->weight = "time_ns";
    table->note = atom_text(
        atom_printf("Percentiles are within %.1f%%%s.", LATENCY_ERROR_PCT,
                    folded ? ", but folded calls count at the mean of their profile row" : ""));
    ARRAY_EACH(function, &functions) {
        ARRAY_SORT(&function->latencies, by_bin);
        put_function(table, function);
        array_deinit(&function->latencies);
    }
    return table;
}
