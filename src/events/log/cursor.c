#include "events/log/cursor.h"

#include <stdlib.h>

void cursor_state_init(struct cursor_state *state, const struct event_log *log)
{
    *state = (struct cursor_state){
        .threads = xcalloc(log->thread_count, sizeof *state->threads),
        .seen_processes = xcalloc(log->roster->processes.count, sizeof *state->seen_processes),
    };
    for (size_t i = 0; i < log->thread_count; i++)
        state->threads[i].reach_ns = INT64_MIN;
}

void cursor_state_deinit(struct cursor_state *state, const struct event_log *log)
{
    for (size_t i = 0; state->threads && i < log->thread_count; i++)
        array_deinit(&state->threads[i].open);
    free(state->threads);
    free(state->seen_processes);
}

static inline void read_ahead(struct event_cursor *cursor)
{
    cursor->has_ahead = journal_read(&cursor->reader, &cursor->ahead) &&
                        cursor->ahead.at_ns < cursor->starts.end_ns;
}

static void start_reading(struct event_cursor *cursor)
{
    int64_t since_ns = cursor->reads_untimed ? INT64_MIN : cursor->starts.start_ns;
    cursor->blocks.count = 0;
    ARRAY_EACH(part, &cursor->log->parts) {
        const struct journal *journal = cursor->reads_untimed ? &(*part)->untimed : &(*part)->timed;
        ARRAY_EACH(block, &journal->blocks)
            if (block->last_ns >= since_ns && block->first_ns < cursor->starts.end_ns)
                ARRAY_PUSH(&cursor->blocks, *block);
    }
    journal_reader_init(&cursor->reader, &cursor->blocks);
    cursor->reader.since_ns = since_ns;
    read_ahead(cursor);
}

void event_cursor_init_within(struct event_cursor *cursor, const struct event_log *log,
                              struct span starts)
{
    *cursor = (struct event_cursor){.log = log, .starts = starts};
    cursor_state_init(&cursor->state, log);
    start_reading(cursor);
}

void event_cursor_init(struct event_cursor *cursor, const struct event_log *log)
{
    event_cursor_init_within(cursor, log, (struct span){INT64_MIN, INT64_MAX});
}

void event_cursor_deinit(struct event_cursor *cursor)
{
    if (!cursor->log)
        return;
    error_destroy(error_first(cursor->error, journal_reader_finish(&cursor->reader)));
    array_deinit(&cursor->blocks);
    array_deinit(&cursor->group);
    cursor_state_deinit(&cursor->state, cursor->log);
    *cursor = (struct event_cursor){0};
}

static bool may_be_parent(const struct logged_call *call)
{
    return call->site->may_hold && !(call->flags & CALL_ASYNC) && call->start_ns != NO_TIME;
}

// Of calls that start together, a parent comes before its children.
static int group_order(const void *first, const void *second)
{
    const struct logged_call *a = first, *b = second;
    ORDER_BY(COMPARE(a->site->process, b->site->process));
    ORDER_BY(COMPARE(a->site->key.tid, b->site->key.tid));
    ORDER_BY(COMPARE(may_be_parent(b), may_be_parent(a)));
    if (may_be_parent(a)) {
        ORDER_BY(COMPARE(b->cost.duration_ns, a->cost.duration_ns));
        ORDER_BY(COMPARE(a->flags & CALL_LINKED, b->flags & CALL_LINKED));
        // Tracers write a call when it ends, so of two with the same times the later is outside.
        if (!(a->flags & CALL_LINKED))
            ORDER_BY(COMPARE(b->position, a->position));
    }
    ORDER_BY(COMPARE(a->position, b->position));
    ORDER_BY(site_compare(&a->site->key, &b->site->key));
    ORDER_BY(COMPARE(a->cost.duration_ns, b->cost.duration_ns));
    ORDER_BY(COMPARE(a->cost.bytes, b->cost.bytes));
    return COMPARE(a->cost.offset, b->cost.offset);
}

// Most groups have two or three calls, for which a call of qsort would take most of the time.
static void sort_group(struct event_cursor *cursor)
{
    enum {
        FEW = 8,
    };
    struct logged_call *calls = cursor->group.items;
    if (cursor->group.count > FEW) {
        ARRAY_SORT(&cursor->group, group_order);
        return;
    }
    for (size_t i = 1; i < cursor->group.count; i++) {
        struct logged_call call = calls[i];
        size_t at = i;
        for (; at && group_order(&call, &calls[at - 1]) < 0; at--)
            calls[at] = calls[at - 1];
        calls[at] = call;
    }
}

static bool read_group(struct event_cursor *cursor)
{
    if (!cursor->has_ahead && !cursor->reads_untimed && !cursor->reader.error &&
        cursor->starts.end_ns == INT64_MAX) {
        cursor->error = journal_reader_finish(&cursor->reader);
        cursor->reads_untimed = true;
        start_reading(cursor);
    }
    cursor->group.count = cursor->taken = 0;
    for (int64_t at_ns = cursor->ahead.at_ns; cursor->has_ahead && cursor->ahead.at_ns == at_ns;) {
        log_decode_call(&cursor->ahead, ARRAY_ADD(&cursor->group));
        read_ahead(cursor);
    }
    if (cursor->reader.error)
        cursor->error = error_first(cursor->error, error_take(&cursor->reader.error));
    sort_group(cursor);
    return cursor->group.count && !cursor->error;
}

static void find_parent(struct event_cursor *cursor, struct event *event)
{
    const struct logged_call *call = &event->call;
    event->parent_number = 0;
    event->parent_detail = 0;
    event->reach_ns = NO_TIME;
    if (!call_nests(call))
        return;
    struct followed_thread *thread = &cursor->state.threads[call->site->thread_number];
    open_calls *open = &thread->open;
    struct span span = logged_span(call);
    open->count = count_still_open(open, span_middle(span));
    if (open->count) {
        event->parent_number = ARRAY_LAST(open)->number;
        event->parent_detail = ARRAY_LAST(open)->detail;
    } else {
        event->reach_ns = thread->reach_ns = max_i64(thread->reach_ns, span_middle(span));
    }
    if (call->site->may_hold)
        ARRAY_PUSH(open, (struct open_call){.end_ns = span.end_ns,
                                            .number = event->number,
                                            .detail = call->detail});
}

// Cuts a wait to the window, and says whether the call is in it.
static bool fit_to_window(struct logged_call *call, struct span window)
{
    if ((call->flags & CALL_IS_WAIT) && call->cost.duration_ns > 0) {
        struct span part = span_overlap(logged_span(call), window);
        if (part.start_ns >= part.end_ns)
            return false;
        call->start_ns = part.start_ns;
        call->cost.duration_ns = span_duration(part);
    }
    return call->start_ns >= window.start_ns && call->start_ns < window.end_ns;
}

bool event_cursor_next(struct event_cursor *cursor, struct event *event_out)
{
    const struct event_log *log = cursor->log;
    struct logged_call *call = &event_out->call;
    do {
        if (cursor->taken == cursor->group.count && !read_group(cursor))
            return false;
        event_out->call = cursor->group.items[cursor->taken++];
        event_out->number = ++cursor->state.count;
        find_parent(cursor, event_out);
    } while (!cursor->takes_all && !(call->site->selected && fit_to_window(call, log->window)));
    bool *seen = &cursor->state.seen_processes[call->site->process - log->roster->processes.items];
    event_out->first_of_process = !*seen;
    *seen = true;
    return true;
}
