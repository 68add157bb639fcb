// The table `own`.
#include "analysis/stacks/places.h"
#include "analysis/wall/wall.h"

enum {
    ROWS_FOR_PEOPLE = 10,
};

struct own_function {
    struct place_key key;
    atom full_function;
    int64_t line;
    int64_t wall_ns, waiting_ns, cpu_ns;
};

static int longest_first(const void *first, const void *second)
{
    const struct own_function *a = first, *b = second;
    ORDER_BY(COMPARE(b->wall_ns, a->wall_ns));
    ORDER_BY(COMPARE(b->cpu_ns, a->cpu_ns));
    ORDER_BY(atom_compare(a->key.function, b->key.function));
    ORDER_BY(atom_compare(a->key.file, b->key.file));
    return atom_compare(a->key.module, b->key.module);
}

// `total_ns` is 0 if the wall time is not known.
static void put_function(struct table *table, const struct own_function *function, atom root,
                         int64_t total_ns)
{
    atom file = function->key.file;
    table_put(table, "wall_ns", "Wall", duration_value(total_ns ? function->wall_ns : UNKNOWN));
    table_put(table, "wall_pct", "Wall%", percent_value(function->wall_ns, total_ns));
    table_put(table, "waiting_ns", "Waiting",
              duration_value(total_ns ? function->waiting_ns : UNKNOWN));
    table_put(table, "cpu_ns", "CPU", duration_value(function->cpu_ns));
    table_put(table, "function", "Function", atom_value(function->key.function));
    table_put(table, "file", NULL, path_value(file));
    table_put(table, NULL, "File", path_value(relative_path(file ?: function->key.module, root)));
    table_put(table, "line", "Line", id_value(function->line ?: UNKNOWN));
    table_put(table, "module", NULL, path_value(function->key.module));
    table_put(table, "full_function", NULL, atom_value(function->full_function));
    table_end_row(table);
}

struct table *analyse_own(const struct model *model, struct results *results)
{
    struct own_code own = model_own_code(model);
    int64_t total_ns = wall_total_ns(model);
    SCOPED(places_deinit) struct places places = {.own = &own};
    SCOPED(map_deinit) MAP(struct own_function) functions = {0};
    ARRAY_EACH(row, model_samples(model)) {
        bool is_wall = is_wall_row(row),
             is_cpu = row->key.sample.metric == metric_atom(METRIC_CPU_CLOCK);
        stack_id stack = is_wall || is_cpu ? named_own_part(&own, row->key.sample.stack) : 0;
        if (!stack)
            continue;
        const struct place_time *place =
            places_add(&places, stack, is_wall || !total_ns ? row->value : 0);
        struct own_function *function = MAP_GET(&functions, &place->key);
        function->full_function = place->full_function;
        function->line = place->line;
        int64_t *sum = is_wall ? &function->wall_ns : &function->cpu_ns;
        *sum = add_capped(*sum, row->value);
        if (is_wall && wait_mark_read(row->key.sample.stack, &(enum awaited){0}))
            function->waiting_ns = add_capped(function->waiting_ns, row->value);
    }
    MAP_SORT(&functions, longest_first);
    struct table *table =
        results_add(results, "own", "Your functions, with the libraries that they call");
    table->people_limit = ROWS_FOR_PEOPLE;
    table->on_request = !functions.count;
    put_function(table, &(struct own_function){0}, 0, 0);
    table_clear(table);
    ARRAY_EACH(function, &functions)
        put_function(table, function, own.root, total_ns);
    return table;
}

bool has_own_times(const struct model *model)
{
    ARRAY_EACH(row, model_samples(model))
        if (is_wall_row(row) || row->key.sample.metric == metric_atom(METRIC_CPU_CLOCK))
            return true;
    return false;
}
