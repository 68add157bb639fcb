// slices.h: reads a log on several threads, each of which takes a stretch of its time.
//
// An event's number and parent depend on all that came before it. So the first reading gives them
// only as far as its slice knows them, and `slices_place` completes them afterwards. In later
// readings each cursor starts with what the one before it ended with, and its events are whole.
#pragma once

#include "events/log/cursor.h"

struct log_slice {
    struct span starts;         // Of its events. The last slice also has those without a time.
    struct cursor_state before; // Known after the first reading.
};

struct log_slices {
    const struct event_log *log;
    ARRAY(struct log_slice) list; // In order of time; at least one.
    bool has_been_read;
    int64_t event_count; // Selected or not. Known after the first reading.
};

// Borrows `log`, which must be settled. A small one gets fewer slices than `threads`.
void slices_init(struct log_slices *slices, const struct event_log *log, int threads);
void slices_deinit(struct log_slices *slices);

// Calls `read` for all slices at once, each with a cursor of its own. If there are several, then in
// the first reading it must take their events to the end.
typedef void slice_reader(void *argument, size_t slice, struct event_cursor *cursor);
MUST_CHECK struct error *slices_read(struct log_slices *slices, slice_reader *read, void *argument);

// Call it once for each event that is kept from the first reading.
void slices_place(const struct log_slices *slices, struct event *event);
