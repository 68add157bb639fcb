// Picks the events that matter most, and adds their trees and a sentence on the first.
#include "analysis/report/events/events.h"
#include "analysis/report/events/trees.h"
#include "analysis/stacks/names.h"
#include "base/text/units.h"

enum {
    MAX_REQUESTS = 200,
    MAX_NAMES = 200,
    MAX_TREES = 1500,
};

struct roots {
    event_list events; // Those that matter most first.
    MAP(struct { int64_t key; }) numbers;
    const char *first_is; // What the first is the slowest of.
};

static void roots_deinit(struct roots *roots)
{
    array_deinit(&roots->events);
    map_deinit(&roots->numbers);
}

static void add_root(struct roots *roots, const struct event *event)
{
    bool added;
    (void)MAP_PUT(&roots->numbers, &event->number, &added);
    if (added)
        ARRAY_PUSH(&roots->events, *event);
}

static bool has_category(const struct event *event, const char *categories)
{
    return call_is_listed(categories, atom_slice(event->call.site->key.category));
}

static int64_t time_within(const struct event *event, struct span window)
{
    if (event->call.start_ns == NO_TIME)
        return event->call.cost.duration_ns;
    return span_duration(span_overlap(logged_span(&event->call), window));
}

static void keep_slower(const struct event **slowest, const struct event *event, struct span window)
{
    if (!*slowest || time_within(event, window) > time_within(*slowest, window))
        *slowest = event;
}

// A request says more than the spans in it, and an operator more than the step around it.
static void add_headline_root(struct roots *roots, const struct event_survey *survey,
                              struct cell_reader *cells)
{
    struct span window = cells->log->window;
    const struct event *request = NULL, *operator_call = NULL, *call = NULL;
    ARRAY_EACH(event, &survey->kept) {
        if (event->call.cost.duration_ns <= (request ? time_within(request, window) : 0))
            break;
        if (is_request(cells, event))
            keep_slower(&request, event, window);
        if (has_category(event, "cpu_op operator"))
            keep_slower(&operator_call, event, window);
        if (!has_category(event, "wait") && !(event->call.flags & CALL_ASYNC))
            keep_slower(&call, event, window);
    }
    if (request) {
        roots->first_is = "request";
        add_root(roots, request);
    } else if (operator_call) {
        roots->first_is = "operator";
        add_root(roots, operator_call);
    } else if (call) {
        roots->first_is = call->call.flags & CALL_IS_SPAN ? "span" : "call";
        add_root(roots, call);
    }
}

static void choose_roots(struct roots *roots, const struct page *page,
                         const struct event_survey *survey, struct cell_reader *cells)
{
    add_headline_root(roots, survey, cells);
    size_t requests = 0, names = 0;
    ARRAY_EACH(event, &survey->kept) {
        const struct surveyed_name *name =
            &survey->names.items[surveyed_site_of(survey, event)->name];
        if (requests < page_limit(page, MAX_REQUESTS) && is_request(cells, event)) {
            requests++;
            add_root(roots, event);
        } else if (names < page_limit(page, MAX_NAMES) && name->longest.number == event->number) {
            names++;
            add_root(roots, event);
        }
    }
    ARRAY_EACH(event, &survey->kept)
        if (roots->events.count < page_limit(page, MAX_TREES) && event->call.site->may_hold)
            add_root(roots, event);
}

static void describe_part(struct text *text, const struct family_part *part,
                          const struct site *root)
{
    if (part->count == 1 && part->key.name == root->name && part->key.service == root->service) {
        text_printf(text, "its own time");
        return;
    }
    if (part->self_ns < part->wall_ns)
        text_printf(text, "the own time of ");
    if (part->count > 1)
        text_printf(text, "%s calls of ", format_count(part->count).text);
    text_printf(text, "`%s`", atom_slice(part->key.name).data);
    if (part->key.service)
        text_printf(text, " in %s", atom_text(part->key.service));
}

// `tree` is NULL if it was given up.
static void put_headline(struct results *results, const struct roots *roots,
                         const struct event_tree *tree, struct span window)
{
    const struct event *event = roots->events.items;
    const struct site *site = &event->call.site->key;
    int64_t time_ns = time_within(event, window), whole_ns = event->call.cost.duration_ns;
    bool is_ranged = window.start_ns != NO_TIME || window.end_ns != INT64_MAX;
    SCOPED(text_deinit) struct text text = {0};
    text_printf(&text, "The slowest %s%s, `%s`", roots->first_is, is_ranged ? " in this range" : "",
                atom_slice(site->name).data);
    if (site->file)
        text_printf(&text, " on `%s`", atom_text(atom_of(base_name(site->file))));
    text_printf(&text, ", took %s", format_duration(time_ns).text);
    if (time_ns < whole_ns)
        text_printf(&text, " of it (%s in all)", format_duration(whole_ns).text);
    text_add_char(&text, '.');
    if (tree && tree->members > 1) {
        struct family_part part = tree->largest;
        text_printf(&text, " Its largest part%s, %s, was ", time_ns < whole_ns ? " there" : "",
                    format_duration(part.self_ns).text);
        describe_part(&text, &part, site);
        text_add_char(&text, '.');
    }
    struct table *table = results_add(results, "headline", "Headline");
    table_put(table, "text", NULL, atom_value(atom_of(text_slice(&text))));
    table_put(table, "kind", NULL, text_value(roots->first_is));
    table_put(table, "time_ns", NULL, duration_value(time_ns));
    table_put(table, "number", NULL, id_value(event->number));
    table_end_row(table);
}

static void add_tree(struct page *page, const struct event *root, struct event_tree *tree)
{
    struct results *results = page_add(page, "tree");
    struct table *table = results_add(results, "root", "Root");
    table_put(table, "number", NULL, id_value(root->number));
    table_end_row(table);
    ARRAY_EACH(own, &tree->results.tables)
        ARRAY_PUSH(&results->tables, *own);
    tree->results.tables.count = 0;
}

struct error *report_trees(struct page *page, struct event_survey *survey,
                           struct cell_reader *cells, struct results *results)
{
    SCOPED(roots_deinit) struct roots roots = {0};
    choose_roots(&roots, page, survey, cells);
    SCOPED(array_deinit) event_list logged = {0}; // With the numbers that their own logs give them.
    ARRAY_EACH(root, &roots.events) {
        ARRAY_PUSH(&logged, *root);
        ARRAY_LAST(&logged)->number -=
            number_offset(&survey->offsets, instant_of(cells->log, &root->call));
    }
    SCOPED(trees_deinit) tree_list trees = {0};
    TRY(make_trees(page, &survey->slices, &logged, &trees));
    const struct event_tree *first = NULL;
    ARRAY_EACH(tree, &trees) {
        assert(tree->root < roots.events.count);
        add_tree(page, &roots.events.items[tree->root], tree);
        if (tree->root == 0)
            first = tree;
    }
    if (trees.count < roots.events.count)
        page_note_folded(page,
                         "Trees: there was no room for those of %s of %s slow events. "
                         "`sonde calls --event ID` prints any of them.",
                         format_count((int64_t)(roots.events.count - trees.count)).text,
                         format_count((int64_t)roots.events.count).text);
    if (roots.first_is)
        put_headline(results, &roots, first, cells->log->window);
    return NULL;
}
