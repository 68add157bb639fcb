// log.h: the single events of a run, kept on disk as they are read. cursor.h reads them back.
//
// Only a verb that asks for NEED_LOG has one. Each reading thread writes a part of its own; memory
// follows the number of distinct sites, and not that of events.
#pragma once

#include "events/calls/filter.h"
#include "events/log/journal.h"
#include "events/roster.h"
#include "events/sink.h"

// A verb that will show only the slowest events says so, and the others need no detail.
struct slowest_query {
    size_t count; // 0 if every event may be shown.
    struct call_filter filter;
};

struct logged_site {
    struct site key;
    bool may_pass; // The filter of the slowest, once its file is known.
    bool competes; // Its calls count in `longest_ns`.
    // The rest is known once the log is settled, which also resolves the key.
    bool selected;
    bool may_hold;          // Its calls can have others inside them.
    uint32_t thread_number; // From 0, over the whole log.
    uint32_t stack_number;  // From 1, in the log's `stacks`; 0 for no stack.
    atom thread;
    const struct roster_process *process;
};

struct log_part {
    unsigned needs; // enum need bits
    struct slowest_query slowest;
    ARRAY(int64_t) longest_ns; // A heap of the `slowest.count` longest durations, least first.
    MAP(struct logged_site) sites;
    struct journal timed, untimed; // The second is ordered by the calls' positions.
    struct spill details;
    struct journal others; // Rows of other kinds, in the order they came.
    int64_t other_count;
    unsigned all_flags;   // The enum call_flag bits that any call has.
    int64_t folded_calls; // That were left out.
};

// The part must not move, and only the worker whose index it will have may write it.
struct log_part *log_part_create(unsigned needs, const struct slowest_query *slowest);
// Adds the site if it is new, which may move the others.
const struct logged_site *log_find_site(struct log_part *part, const struct site *key);
void log_add_calls(struct log_part *part, const struct call *calls, size_t count);
void log_add_samples(struct log_part *part, const struct sample *samples, size_t count);
#define LOG_ROWS (BIT(ROW_AGGREGATE) | BIT(ROW_COUNTER) | BIT(ROW_ALLOCATION))
// Takes a row of one of those kinds.
void log_add_row(struct log_part *part, enum row_kind kind, const void *row);

// A zeroed log is empty.
struct event_log {
    ARRAY(struct log_part *) parts; // By the index of the worker that wrote each.
    const struct roster *roster;
    int64_t origin_ns;      // Where the run's times count from, or NO_TIME.
    struct span window;     // Events that start in it are read back, and waits are cut to it.
    ARRAY(stack_id) stacks; // Those of its events, sorted.
    size_t thread_count;
    struct log_ranks *ranks; // Set if other ranks have the rest of the events, as for a report.
};

void log_deinit(struct event_log *log);
// Ends the writing. Set `roster`, which must be settled, `origin_ns` and `window` first.
MUST_CHECK struct error *log_settle(struct event_log *log);

// For a site of another rank's log: fills in all that follows from its key, but the two numbers.
void log_settle_site(const struct event_log *log, struct logged_site *site);

// A call as the log has it.
struct logged_call {
    const struct logged_site *site;
    int64_t start_ns; // Or NO_TIME.
    struct cost cost;
    uint64_t position, detail;
    unsigned flags; // enum call_flag bits
};

// `record` is from a part's `timed` or `untimed`.
void log_decode_call(const struct journal_record *record, struct logged_call *call_out);

// Remembers recent pages of the log's details. It starts zeroed.
struct detail_reader {
    struct detail_page *pages;
    struct text bytes;
    struct error *error; // The first failed read.
};

void detail_reader_deinit(struct detail_reader *reader);
// Empty for 0 and on failure. The slices are valid until the reader's next use.
struct call_detail log_read_detail(const struct event_log *log, struct detail_reader *reader,
                                   uint64_t detail);

// Gives `sink` the selected rows that are no single calls, with their processes and files resolved.
// Which kinds there are follows from NEED_ALL_RECORDS and NEED_ALLOCATIONS.
MUST_CHECK struct error *log_tell_others(const struct event_log *log, struct sink *sink);
