#include "analysis/stacks/top.h"

#include "base/units.h"

enum {
    SUGGESTIONS = 5,
    LONG_NAME_BYTES = 50,
};

struct entry {
    frame_id key;
    atom module;
    uint32_t open; // How often it is on the stack that the walk is at.
    struct amount self, total;
};

typedef MAP(struct entry) entry_map;

// Counts a visit to `node` for the entry `name`.
static void visit(entry_map *entries, const struct node *name, const struct node *node,
                  bool leaving)
{
    struct entry *entry = MAP_GET(entries, &name->key.name);
    if (leaving) {
        entry->open--;
        return;
    }
    entry->module = join_modules(entry->module, name->module);
    amount_add(&entry->self, node->self[SIDE_NEW]);
    if (!entry->open++)
        amount_add(&entry->total, node->total[SIDE_NEW]);
}

static int by_self(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return COMPARE(b->self.value, a->self.value) ?: COMPARE(b->total.value, a->total.value) ?:
           frame_compare(frame_get(a->key), frame_get(b->key));
}

static int by_total(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return COMPARE(b->total.value, a->total.value) ?: by_self(a, b);
}

static void put_amount(struct table *table, const struct metric *metric, struct amount amount,
                       bool self)
{
    table_put(table, self ? "self" : "total", self ? "Self" : "Total",
              weight_value(metric, amount.value));
    table_put(table, self ? "self_pct" : "total_pct", self ? "Self%" : "Total%",
              real_value(UNIT_PERCENT, weight_percent(amount.value, metric->total)));
    table_put(table, self ? "self_samples" : "total_samples", NULL,
              count_value(metric->samples && !metric->fractional ? amount.samples : UNKNOWN));
}

static void put_name(struct table *table, const struct entry *entry, enum grouping grouping)
{
    const struct frame *name = frame_get(entry->key);
    atom module = entry->module == SEVERAL_MODULES ? 0 : entry->module;
    if (grouping == BY_MODULE) {
        table_put(table, "module", NULL, path_value(module));
        table_put(table, NULL, "Module", path_value(module ?: atom_of_string("[unknown]")));
        return;
    }
    SCOPED(text_deinit) struct text brief = {0};
    if (atom_slice(name->function).size > LONG_NAME_BYTES)
        abbreviate_templates(&brief, atom_slice(name->function));
    table_put(table, "function", NULL, atom_value(name->function));
    table_put(table, NULL, "Function",
              atom_value(brief.count ? atom_of(text_slice(&brief)) : name->function));
    if (grouping == BY_LINE) {
        table_put(table, "file", "File", path_value(name->file));
        table_put(table, "line", "Line", id_value(name->line ?: UNKNOWN));
    }
    table_put(table, "module", NULL, path_value(module));
    table_put(table, NULL, "Module", atom_value(module ? atom_of(base_name(module)) : 0));
}

static const char *describe_metric(const struct metric *metric)
{
    SCOPED(text_deinit) struct text text = {0};
    text_printf(&text, "%s: ", atom_slice(metric->name).data);
    struct value total = weight_value(metric, metric->total);
    if (total.unit == UNIT_DURATION)
        text_printf(&text, "%s", format_duration(total.integer).text);
    else if (total.unit == UNIT_BYTES)
        text_printf(&text, "%s", format_bytes((double)total.integer).text);
    else
        weight_write(&text, metric->total, true);
    if (metric_has_samples(metric))
        text_printf(&text, " in %s %s", format_count(metric->samples).text,
                    metric_count_name(metric));
    return atom_text(atom_of(text_slice(&text)));
}

static struct table *add_top(const struct metric *metric, enum grouping grouping,
                             const entry_map *entries, struct results *results)
{
    static const char *const titles[] = {"Functions", "Lines", "Modules"};
    struct table *table =
        results_add(results, "top",
                    atom_text(atom_printf("%s (%s)", titles[grouping], describe_metric(metric))));
    table->people_limit = 30;
    table->weight = metric->fractional ? NULL : "self";
    ARRAY_EACH(entry, entries) {
        table_put(table, "metric", NULL, atom_value(metric->name));
        table_put(table, "unit", NULL, atom_value(metric->unit));
        put_amount(table, metric, entry->self, true);
        put_amount(table, metric, entry->total, false);
        put_name(table, entry, grouping);
        table_end_row(table);
    }
    return table;
}

static void add_neighbours(const struct metric *metric, enum grouping grouping, entry_map *entries,
                           struct table *table)
{
    table->people_limit = 15;
    MAP_SORT(entries, by_total);
    put_amount(table, metric, (struct amount){0}, false);
    put_name(table, &(struct entry){frame_of(&(struct frame){0})}, grouping);
    table_end_row(table);
    table_clear(table);
    ARRAY_EACH(entry, entries) {
        put_amount(table, metric, entry->total, false);
        put_name(table, entry, grouping);
        table_end_row(table);
    }
}

static void add_callers_and_callees(const struct metric *metric, const struct call_tree *tree,
                                    enum grouping grouping, atom function, struct results *results)
{
    SCOPED(map_deinit) entry_map callers = {0}, callees = {0};
    struct tree_walk walk = {0};
    for (const struct node *node; (node = tree_step(tree, &walk));) {
        const struct node *parent = &tree->nodes.items[node->key.parent];
        if (walk.depth > 1 && node_name(node)->function == function)
            visit(&callers, parent, node, walk.leaving);
        if (walk.depth > 1 && node_name(parent)->function == function)
            visit(&callees, node, node, walk.leaving);
    }
    add_neighbours(metric, grouping, &callers, results_add(results, "callers", "Called by"));
    add_neighbours(metric, grouping, &callees, results_add(results, "callees", "Calls"));
}

// The function of that name, or the only one whose name holds it.
static struct error *find_function(const entry_map *entries, const char *wanted, atom *function_out)
{
    SCOPED(map_deinit) MAP(struct { atom key; }) similar = {0};
    SCOPED(text_deinit) struct text names = {0}, brief = {0};
    ARRAY_EACH(entry, entries) {
        *function_out = frame_get(entry->key)->function;
        if (slice_is(atom_slice(*function_out), wanted))
            return NULL;
        bool added = false;
        text_clear(&brief);
        abbreviate_templates(&brief, atom_slice(*function_out));
        if (slice_contains(atom_slice(*function_out), wanted) ||
            slice_contains(text_slice(&brief), wanted))
            (void)MAP_PUT(&similar, function_out, &added);
        if (added && similar.count <= SUGGESTIONS)
            text_add_item(&names, atom_text(*function_out));
    }
    if (!similar.count)
        return error_new("no sampled function has \"%s\" in its name; `sonde top` lists them",
                         wanted);
    if (similar.count > 1)
        return error_usage("%zu functions have \"%s\" in their name; give one, such as %s",
                           similar.count, wanted, text_string(&names));
    *function_out = similar.items[0].key;
    return NULL;
}

static entry_map rank_entries(const struct call_tree *tree, bool total_first)
{
    entry_map entries = {0};
    struct tree_walk walk = {0};
    for (const struct node *node; (node = tree_step(tree, &walk));)
        visit(&entries, node, node, walk.leaving);
    MAP_SORT(&entries, total_first ? by_total : by_self);
    return entries;
}

struct error *analyse_top(const struct metric *metric, const struct top_options *options,
                          struct results *results)
{
    SCOPED(tree_deinit) struct call_tree tree;
    tree_init(&tree, metric, NULL, &(struct tree_options){.grouping = options->grouping});
    SCOPED(map_deinit) entry_map entries = rank_entries(&tree, options->by_total);
    atom function = 0;
    if (options->function) {
        TRY(find_function(&entries, options->function, &function));
        size_t kept = 0;
        ARRAY_EACH(entry, &entries)
            if (frame_get(entry->key)->function == function)
                entries.items[kept++] = *entry;
        entries.count = kept;
    }
    results->main = add_top(metric, options->grouping, &entries, results);
    if (function)
        add_callers_and_callees(metric, &tree, options->grouping, function, results);
    return NULL;
}

void summarise_samples(const struct model *model, struct results *results)
{
    SCOPED(array_deinit) metric_list metrics = list_metrics(model);
    analyse_metrics(&metrics, results);
    SCOPED(tree_deinit) struct call_tree tree;
    tree_init(&tree, metrics.items, NULL, &(struct tree_options){0});
    SCOPED(map_deinit) entry_map entries = rank_entries(&tree, false);
    add_top(metrics.items, BY_FUNCTION, &entries, results)->people_limit = 10;
}
