// The tables `events`, `sites` and `frames`. A row refers to another by its place, from 0.
#include "analysis/report/events/events.h"

#include "analysis/report/events/ranks.h"
#include "analysis/stacks/names.h"
#include "analysis/stacks/places.h"
#include "base/text/secrets.h"
#include "base/text/units.h"
#include "model/tables/events.h"

enum {
    MAX_EVENTS = 100000,
    MAX_BINS = 1500000, // Of all tracks together.
    MAX_LABEL_BYTES = 2000000,
    PAGE_BYTES_WITH_EVENTS = 18 * 1000 * 1000,
};

// The kept events, each under its number and, if it is linked, under its ids.
struct known_event {
    struct known_event_key {
        uint64_t trace, id; // Hashes; or 0 and the number.
    } key;
    int64_t row;
};

struct lister {
    const struct event_survey *survey;
    const int64_t *track_rows;
    struct cell_reader *cells;
    struct own_code own;
    struct table *sites, *frames;
    MAP(struct known_event) events;
    MAP(struct { struct site key; }) known_sites; // In the order of their rows, as the next.
    MAP(struct { stack_id key; }) known_stacks;
    size_t label_room;
};

static void lister_deinit(struct lister *lister)
{
    map_deinit(&lister->events);
    map_deinit(&lister->known_sites);
    map_deinit(&lister->known_stacks);
}

bool is_request(struct cell_reader *cells, const struct event *event)
{
    if (!(event->call.flags & CALL_LINKED))
        return false;
    struct call_detail detail = log_read_detail(cells->log, &cells->details, event->call.detail);
    return detail.trace_id.size && !detail.parent_id.size;
}

static int64_t row_of_known_stack(struct lister *lister, stack_id stack)
{
    typeof(lister->known_stacks.items) known = MAP_FIND(&lister->known_stacks, &stack);
    return known ? known - lister->known_stacks.items : UNKNOWN;
}

// The row of its innermost frame, or UNKNOWN for no stack.
static int64_t put_stack(struct lister *lister, stack_id stack)
{
    SCOPED(array_deinit) ARRAY(stack_id) missing = {0};
    for (stack_id part = stack; part && row_of_known_stack(lister, part) == UNKNOWN;
         part = stack_caller(part))
        ARRAY_PUSH(&missing, part);
    while (missing.count) {
        stack_id part = missing.items[--missing.count];
        const struct frame *frame = frame_get(stack_leaf(part));
        struct table *table = lister->frames;
        table_put(table, "caller", NULL, id_value(row_of_known_stack(lister, stack_caller(part))));
        table_put(table, "function", NULL, atom_value(shown_function(frame)));
        table_put(table, "file", NULL, path_value(relative_path(frame->file, lister->own.root)));
        table_put(table, "line", NULL, id_value(frame->line ?: UNKNOWN));
        table_put(table, "own", NULL, boolean_value(frame_is_own(&lister->own, frame)));
        table_end_row(table);
        (void)MAP_GET(&lister->known_stacks, &part);
    }
    return row_of_known_stack(lister, stack);
}

static int64_t put_site(struct lister *lister, const struct event *event)
{
    const struct site *site = &event->call.site->key;
    bool added;
    typeof(lister->known_sites.items) known = MAP_PUT(&lister->known_sites, site, &added);
    if (added) {
        struct table *table = lister->sites;
        uint32_t track = surveyed_site_of(lister->survey, event)->track;
        table_put(table, "track", NULL, id_value(lister->track_rows[track]));
        table_put(table, "name", NULL, atom_value(site->name));
        table_put(table, "category", NULL, atom_value(site->category));
        table_put(table, "service", NULL, atom_value(site->service));
        table_put(table, "file", NULL, path_value(site->file));
        table_put(table, "error", NULL, atom_value(site->error));
        table_put(table, "stack", NULL, id_value(put_stack(lister, site->stack)));
        table_end_row(table);
    }
    return known - lister->known_sites.items;
}

static struct call_detail detail_of(struct lister *lister, const struct event *event)
{
    return log_read_detail(lister->cells->log, &lister->cells->details, event->call.detail);
}

static struct known_event_key key_of_ids(struct slice trace, struct slice id)
{
    return (struct known_event_key){.trace = event_id_hash(trace) | 1, .id = event_id_hash(id)};
}

static void index_events(struct lister *lister)
{
    ARRAY_EACH(event, &lister->survey->kept) {
        struct known_event_key key = {.id = (uint64_t)event->number};
        if (event->call.flags & CALL_LINKED) {
            struct call_detail detail = detail_of(lister, event);
            key = key_of_ids(detail.trace_id, detail.id);
        }
        MAP_GET(&lister->events, &key)->row = event - lister->survey->kept.items;
    }
}

static int64_t row_of_parent(struct lister *lister, const struct event *event,
                             const struct call_detail *detail)
{
    struct known_event_key key = {.id = (uint64_t)event->parent_number};
    if (event->call.flags & CALL_LINKED)
        key = key_of_ids(detail->trace_id, detail->parent_id);
    const struct known_event *parent = key.id ? MAP_FIND(&lister->events, &key) : NULL;
    return parent ? parent->row : UNKNOWN;
}

static struct value slice_value(struct slice text)
{
    return atom_value(text.size ? atom_of(text) : 0);
}

static struct value labels_value(struct lister *lister, size_t row, struct slice labels)
{
    if (row >= MAX_LABELLED_EVENTS || !labels.size || labels.size > lister->label_room)
        return NO_VALUE;
    lister->label_room -= labels.size;
    return atom_value(mask_secrets(atom_of(labels)));
}

// As web/report/events/events.js has them.
enum {
    SHOWN_FAILED = 1,
    SHOWN_WAIT = 2,
    SHOWN_REQUEST = 4,
};

static void put_row(struct lister *lister, struct table *table, const struct event *event)
{
    const struct logged_call *call = &event->call;
    size_t row = (size_t)(event - lister->survey->kept.items);
    int flags = (call->cost.failed ? SHOWN_FAILED : 0) |
                (call->flags & CALL_IS_WAIT ? SHOWN_WAIT : 0) |
                (is_request(lister->cells, event) ? SHOWN_REQUEST : 0);
    struct call_detail detail = detail_of(lister, event);
    struct value start = NO_VALUE;
    if (call->start_ns != NO_TIME)
        start = signed_value(UNIT_OFFSET, call->start_ns - lister->cells->log->origin_ns);
    table_put(table, "site", NULL, id_value(put_site(lister, event)));
    table_put(table, "start_ns", NULL, start);
    table_put(table, "duration_ns", NULL, duration_value(call->cost.duration_ns));
    table_put(table, "bytes", NULL, bytes_value(call->cost.bytes));
    table_put(table, "flags", NULL, id_value(flags));
    table_put(table, "parent", NULL, id_value(row_of_parent(lister, event, &detail)));
    table_put(table, "number", NULL, id_value(event->number));
    table_put(table, "id", NULL, slice_value(detail.id));
    table_put(table, "trace_id", NULL, slice_value(detail.trace_id));
    table_put(table, "labels", NULL, labels_value(lister, row, detail.labels));
    table_end_row(table);
}

static struct value offset_value(const struct event_log *log, int64_t at_ns)
{
    bool is_open = at_ns == NO_TIME || at_ns == INT64_MAX;
    return is_open ? NO_VALUE : signed_value(UNIT_OFFSET, at_ns - log->origin_ns);
}

static void put_totals(struct page *page, const struct event_log *log,
                       const struct event_survey *survey, struct results *results)
{
    int64_t folded = survey->count - (int64_t)survey->kept.count, least_ns = UNKNOWN;
    const char *note = NULL;
    if (folded) {
        least_ns = max_i64(survey->kept.items[survey->slowest - 1].call.cost.duration_ns, 0);
        note = atom_text(atom_printf(
            "%s of %s events are drawn only as density. None of them took more than %s.",
            format_count(folded).text, format_count(survey->count).text,
            format_duration(least_ns).text));
        page_note_folded(page, "Timeline: %s `sonde export --to chrome` has them all.", note);
    }
    struct table *table = results_add(results, "totals", "Events");
    table->note = note;
    table_put(table, "count", NULL, count_value(survey->count));
    table_put(table, "slowest", NULL, count_value(survey->slowest));
    table_put(table, "folded", NULL, count_value(folded));
    table_put(table, "bin_ns", NULL, duration_value(survey->bin_ns));
    table_put(table, "since_ns", NULL, offset_value(log, log->window.start_ns));
    table_put(table, "until_ns", NULL, offset_value(log, log->window.end_ns));
    table_end_row(table);
}

struct error *help_report_events(const struct model *model, int halvings)
{
    const struct page page = {.halvings = halvings};
    struct steps steps = lay_steps(model);
    SCOPED(spread_deinit) struct spread spread = {.model = model, .steps = &steps};
    SCOPED(event_survey_deinit) struct event_survey survey = {0};
    TRY(survey_events(model, &spread, page_limit(&page, MAX_EVENTS), page_limit(&page, MAX_BINS),
                      &survey));
    SCOPED(array_deinit) event_list roots = {0};
    SCOPED(trees_deinit) tree_list trees = {0};
    return survey.count ? make_trees(&page, &survey.slices, &roots, &trees) : NULL;
}

struct error *report_events(struct page *page, const struct model *model, struct spread *spread)
{
    struct log_ranks *ranks = model_events(model)->ranks;
    if (ranks)
        ranks->summon(ranks, page->halvings);
    SCOPED(event_survey_deinit) struct event_survey survey = {0};
    TRY(survey_events(model, spread, page_limit(page, MAX_EVENTS), page_limit(page, MAX_BINS),
                      &survey));
    struct results *results = page_add(page, "events");
    SCOPED(free_pointer)
    int64_t *track_rows = report_threads(page, model, spread->steps, &survey, results);
    if (!survey.count)
        return NULL;
    page->max_bytes = PAGE_BYTES_WITH_EVENTS;
    SCOPED(cell_reader_deinit) struct cell_reader cells = {.log = model_events(model)};
    put_totals(page, cells.log, &survey, results);
    SCOPED(lister_deinit)
    struct lister lister = {.survey = &survey,
                            .track_rows = track_rows,
                            .cells = &cells,
                            .own = model_own_code(model),
                            .label_room = page_limit(page, MAX_LABEL_BYTES)};
    lister.sites = results_add(results, "sites", "Sites");
    lister.frames = results_add(results, "frames", "Frames");
    index_events(&lister);
    struct table *table = results_add(results, "events", "Events");
    ARRAY_EACH(event, &survey.kept)
        put_row(&lister, table, event);
    TRY(report_trees(page, &survey, &cells, results));
    return error_take(&cells.details.error);
}
