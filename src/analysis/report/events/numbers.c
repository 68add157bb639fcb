#include "analysis/report/events/numbers.h"

#include "analysis/report/events/ranks.h"

static int64_t start_or_position(const struct logged_call *call)
{
    return call->start_ns == NO_TIME ? (int64_t)call->position : call->start_ns;
}

struct instant instant_of(const struct event_log *log, const struct logged_call *call)
{
    return (struct instant){.is_untimed = call->start_ns == NO_TIME,
                            .at = start_or_position(call),
                            .process = call->site->process - log->roster->processes.items};
}

int event_order(const struct event *a, const struct event *b)
{
    ORDER_BY(COMPARE(a->call.start_ns == NO_TIME, b->call.start_ns == NO_TIME));
    ORDER_BY(COMPARE(start_or_position(&a->call), start_or_position(&b->call)));
    ORDER_BY(COMPARE(a->call.site->process, b->call.site->process));
    return COMPARE(a->number, b->number);
}

static int instant_order(const void *first, const void *second)
{
    const struct instant *a = first, *b = second;
    ORDER_BY(COMPARE(a->is_untimed, b->is_untimed));
    ORDER_BY(COMPARE(a->at, b->at));
    return COMPARE(a->process, b->process);
}

// For each of the sorted instants, how many of this log's events come before it.
static struct error *count_earlier(const struct event_log *log, const instant_list *instants,
                                   int64_t *counts_out)
{
    SCOPED(event_cursor_deinit) struct event_cursor cursor;
    event_cursor_init(&cursor, log);
    cursor.takes_all = true;
    size_t next = 0;
    for (struct event event; next < instants->count && event_cursor_next(&cursor, &event);) {
        struct instant now = instant_of(log, &event.call);
        while (next < instants->count && instant_order(&instants->items[next], &now) <= 0)
            counts_out[next++] = event.number - 1;
    }
    while (next < instants->count)
        counts_out[next++] = cursor.state.count;
    return error_take(&cursor.error);
}

struct error *find_number_offsets(const struct event_log *log, instant_list *wanted,
                                  number_offsets *offsets_out)
{
    log->ranks->pool(log->ranks, wanted);
    ARRAY_SORT(wanted, instant_order);
    SCOPED(free_pointer) int64_t *counts = xcalloc(wanted->count, sizeof *counts);
    TRY(ranks_agree(log, count_earlier(log, wanted, counts)));
    for (size_t i = 0; i < wanted->count; i++)
        if (log->ranks->has_process[wanted->items[i].process])
            counts[i] = 0;
    ranks_sum(log, counts, wanted->count);
    for (size_t i = 0; i < wanted->count; i++)
        MAP_GET(offsets_out, &wanted->items[i])->earlier = counts[i];
    return NULL;
}
