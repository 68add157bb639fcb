// cursor.h: the single events of a run, resolved and in order of time. Those without a time come
// last, in the order of their input. The order does not depend on how many threads did the reading.
#pragma once

#include "events/log/log.h"

// An event may be copied and kept for as long as its log.
struct event {
    struct logged_call call;
    // From 1, counted before any is filtered out. It is the id of an event that has none of its
    // own.
    int64_t number;
    // Of the call that holds it in its thread, or 0. With CALL_LINKED the detail names the parent.
    int64_t parent_number;
    uint64_t parent_detail;
    int64_t reach_ns;      // That of its thread just then, for slices.h.
    bool first_of_process; // Among those that the cursor gives.
};

// A call that has started, and that later ones may lie inside.
struct open_call {
    int64_t end_ns;
    int64_t number;
    uint64_t detail;
};

typedef ARRAY(struct open_call) open_calls;

struct followed_thread {
    open_calls open;  // Outermost first.
    int64_t reach_ns; // The latest middle of a call that had no parent.
};

// What a cursor remembers of the events that it has passed.
struct cursor_state {
    int64_t count;
    struct followed_thread *threads; // By thread number.
    bool *seen_processes;
};

void cursor_state_init(struct cursor_state *state, const struct event_log *log);
void cursor_state_deinit(struct cursor_state *state, const struct event_log *log);

struct event_cursor {
    const struct event_log *log;
    struct span starts;
    bool takes_all; // Set it to get every event whole, whatever was selected.
    block_list blocks;
    struct journal_reader reader;
    bool reads_untimed;
    struct journal_record ahead; // Read, but not yet in `group`.
    bool has_ahead;
    ARRAY(struct logged_call) group; // Those of one instant, sorted.
    size_t taken;                    // Of the group.
    struct cursor_state state;
    struct error *error;
};

// Borrows `log`, which must be settled. Several cursors may read it at once.
void event_cursor_init(struct event_cursor *cursor, const struct event_log *log);
// Knows only the events that start within `starts`, and those without a time if that has no end.
void event_cursor_init_within(struct event_cursor *cursor, const struct event_log *log,
                              struct span starts);
void event_cursor_deinit(struct event_cursor *cursor);
// Gives the next event that --process, --thread, --since and --until leave. False at the end, and
// on a failure, which is then in `cursor->error`.
bool event_cursor_next(struct event_cursor *cursor, struct event *event_out);

// The stretch that a call took; NO_SPAN if it has no start.
static inline struct span logged_span(const struct logged_call *call)
{
    if (call->start_ns == NO_TIME)
        return NO_SPAN;
    return (struct span){call->start_ns, call->start_ns + max_i64(call->cost.duration_ns, 0)};
}

// Whether its parent is the call that holds it in its thread.
static inline bool call_nests(const struct logged_call *call)
{
    return call->start_ns != NO_TIME &&
           !(call->flags & (CALL_LINKED | CALL_ASYNC | CALL_ESTIMATED));
}

// How many of the calls stay open for one that has its middle there; see `span_holds`.
static inline size_t count_still_open(const open_calls *open, int64_t middle_ns)
{
    size_t count = open->count;
    while (count && open->items[count - 1].end_ns <= middle_ns)
        count--;
    return count;
}
