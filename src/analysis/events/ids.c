#include "analysis/events/ids.h"

#include "analysis/events/slowest.h"

#include <inttypes.h>

uint64_t hash_of_id(struct cell_reader *cells, const struct event *event, enum event_column column)
{
    struct event_cell cell = event_cell(cells, event, column);
    return cell.type == CELL_TEXT ? event_id_hash(cell.text) : 0;
}

// How well an event fits the id that was asked for.
enum fit {
    FITS_NOT,
    FITS_AS_PART_OF_TRACE,
    FITS_AS_ROOT_OF_TRACE,
    FITS_BY_ID,
};

struct wanted_id {
    uint64_t whole, trace, event; // Hashes. The last two are the parts of TRACE:EVENT, or 0.
};

static struct wanted_id parse_id(const char *id)
{
    struct wanted_id wanted = {.whole = event_id_hash(slice_of(id))};
    const char *colon = strrchr(id, ':');
    if (colon && colon > id && colon[1]) {
        wanted.trace = event_id_hash((struct slice){id, (size_t)(colon - id)});
        wanted.event = event_id_hash(slice_of(colon + 1));
    }
    return wanted;
}

static enum fit fit_of(struct cell_reader *cells, const struct event *event,
                       const struct wanted_id *wanted)
{
    uint64_t id = hash_of_id(cells, event, COLUMN_EVENT_ID),
             trace = hash_of_id(cells, event, COLUMN_TRACE_ID);
    if (id == wanted->whole || (id == wanted->event && trace == wanted->trace))
        return FITS_BY_ID;
    if (!trace || trace != wanted->whole)
        return FITS_NOT;
    return hash_of_id(cells, event, COLUMN_PARENT_ID) ? FITS_AS_PART_OF_TRACE
                                                      : FITS_AS_ROOT_OF_TRACE;
}

struct error *find_event(const struct model *model, struct cell_reader *cells, const char *id,
                         struct results *results, struct event *event_out)
{
    struct wanted_id wanted = parse_id(id);
    enum fit best = FITS_NOT;
    int64_t equals = 0;
    SCOPED(event_cursor_deinit) struct event_cursor cursor;
    event_cursor_init(&cursor, cells->log);
    for (struct event event; event_cursor_next(&cursor, &event);) {
        enum fit fit = fit_of(cells, &event, &wanted);
        equals += fit == best;
        if (fit > best) {
            *event_out = event;
            best = fit;
            equals = 1;
        }
        if (fit == FITS_BY_ID && !event.call.detail)
            break; // No other has its number.
    }
    TRY(error_take(&cursor.error));
    if (!cursor.state.count)
        return refuse_totals(model);
    if (best == FITS_NOT)
        return error_new(
            "no event in %s has the id %s; `sonde calls --slowest 10` lists some that it has",
            atom_text(model->run.source), id);
    if (equals > 1 && best == FITS_BY_ID)
        results_warn(results,
                     "%" PRId64 " events have the id %s, and this is the first; TRACE_ID:%s names "
                     "that of another trace",
                     equals, id, id);
    else if (equals > 1 || best == FITS_AS_PART_OF_TRACE)
        results_warn(results, "the trace %s has no single root, so this is its first span", id);
    return NULL;
}
