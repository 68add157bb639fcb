#include "analysis/events/slowest.h"

#include "events/log/slices.h"
#include "model/tables/events.h"

#include <stdlib.h>

struct error *refuse_totals(const struct model *model)
{
    return error_new("%s holds totals or samples, but no single calls or spans; `sonde summary` "
                     "shows what it has",
                     atom_text(model->run.source));
}

// How people see a column. They see none that has no heading.
static const struct {
    const char *heading;
    enum unit unit;
} looks[EVENT_COLUMN_COUNT] = {
    [COLUMN_EVENT_ID] = {.heading = "Event"},
    [COLUMN_RANK] = {.heading = "Rank"},
    [COLUMN_SERVICE] = {.heading = "Service"},
    [COLUMN_NAME] = {.heading = "Name"},
    [COLUMN_FILE] = {.heading = "File", .unit = UNIT_PATH},
    [COLUMN_ERROR] = {.heading = "Error"},
    [COLUMN_START] = {.heading = "Start", .unit = UNIT_OFFSET},
    [COLUMN_DURATION] = {.heading = "Duration", .unit = UNIT_DURATION},
    [COLUMN_BYTES] = {.heading = "Bytes", .unit = UNIT_BYTES},
};

static struct value value_of(struct event_cell cell, enum unit unit)
{
    if (cell.type == CELL_INTEGER)
        return signed_value(unit ?: UNIT_ID, cell.integer);
    if (cell.type == CELL_TEXT)
        return (struct value){.unit = unit ?: UNIT_TEXT, .text = atom_text(atom_of(cell.text))};
    return NO_VALUE;
}

void put_event(struct table *table, struct cell_reader *cells, const struct event *event)
{
    const struct logged_site *site = event->call.site;
    for (enum event_column column = 0; column < EVENT_COLUMN_COUNT; column++) {
        table_put(table, event_column_name(column), looks[column].heading,
                  value_of(event_cell(cells, event, column), looks[column].unit));
        if (column != COLUMN_PID)
            continue;
        // People need the pid only where nothing better tells the processes apart.
        bool is_named = site->process->facts.rank != UNKNOWN || site->key.service ||
                        cells->log->roster->processes.count == 1;
        table_put(table, NULL, "Process",
                  id_value(is_named ? UNKNOWN : process_pid(site->key.process)));
    }
    table_end_row(table);
}

int slowest_first(const void *first, const void *second)
{
    const struct event *a = first, *b = second;
    ORDER_BY(COMPARE(b->call.cost.duration_ns, a->call.cost.duration_ns));
    return COMPARE(a->number, b->number);
}

static void keep_slowest(event_list *events, size_t count)
{
    ARRAY_SORT(events, slowest_first);
    events->count = min_size(events->count, count);
}

// Sums of other calls are listed only if they are asked for.
static bool is_wanted(const struct call_filter *filter, const struct site *site)
{
    return filter_passes_site(filter, site) &&
           (!site_is_summary(site) || filter->name || filter->category);
}

struct site_verdict {
    const struct logged_site *key;
    bool passes;
};

// What one slice of the log has.
struct finding {
    event_list events;
    bool any_timed;
};

struct search {
    const struct slowest_query *query;
    struct finding *findings;
};

static void search_slice(void *argument, size_t slice, struct event_cursor *cursor)
{
    struct search *search = argument;
    const struct slowest_query *query = search->query;
    SCOPED(map_deinit) MAP(struct site_verdict) verdicts = {0};
    struct finding found = {0};
    int64_t to_beat_ns = UNKNOWN;
    for (struct event event; event_cursor_next(cursor, &event);) {
        const struct logged_call *call = &event.call;
        found.any_timed |= call->cost.duration_ns != UNKNOWN;
        if (call->cost.duration_ns <= to_beat_ns ||
            (query->filter.only_failed && !call->cost.failed))
            continue;
        bool added;
        struct site_verdict *verdict = MAP_PUT(&verdicts, &call->site, &added);
        if (added)
            verdict->passes = is_wanted(&query->filter, &call->site->key);
        if (!verdict->passes)
            continue;
        ARRAY_PUSH(&found.events, event);
        if (found.events.count == 2 * query->count) {
            keep_slowest(&found.events, query->count);
            to_beat_ns = ARRAY_LAST(&found.events)->call.cost.duration_ns;
        }
    }
    search->findings[slice] = found;
}

struct error *analyse_slowest(const struct model *model, const struct slowest_query *query,
                              struct results *results)
{
    SCOPED(slices_deinit) struct log_slices slices;
    slices_init(&slices, model_events(model), model->threads);
    SCOPED(free_pointer) struct finding *findings = xcalloc(slices.list.count, sizeof *findings);
    struct error *error =
        slices_read(&slices, search_slice, &(struct search){.query = query, .findings = findings});
    SCOPED(array_deinit) event_list events = {0};
    bool any_timed = false;
    for (size_t i = 0; i < slices.list.count; i++) {
        any_timed |= findings[i].any_timed;
        ARRAY_EACH(event, &findings[i].events) {
            slices_place(&slices, event);
            ARRAY_PUSH(&events, *event);
        }
        array_deinit(&findings[i].events);
    }
    TRY(error);
    const char *source = atom_text(model->run.source);
    if (!slices.event_count)
        return refuse_totals(model);
    if (!any_timed)
        return error_new(
            "the calls in %s have no durations; strace and renacer record them with -T", source);
    if (!events.count)
        return error_new(
            "no call in %s matches the filters; without them, `sonde calls` shows what it has",
            source);

    keep_slowest(&events, query->count);
    struct table *table = results_add(results, "slowest", "Slowest calls");
    table->note = "To see where one of them spent its time, give its id to --event.";
    SCOPED(cell_reader_deinit) struct cell_reader cells = {.log = model_events(model)};
    ARRAY_EACH(event, &events)
        put_event(table, &cells, event);
    return error_take(&cells.details.error);
}
