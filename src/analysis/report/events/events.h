// events.h: the parts of a page that hold single events. web/report/events/ reads them.
#pragma once

#include "analysis/report/events/survey.h"

enum {
    // Only this many of the slowest events show their labels, so the log need not keep the others'.
    MAX_LABELLED_EVENTS = 20000,
};

// Adds the part `events`, if the run has any or has CPU samples with times, and the parts `tree`.
MUST_CHECK struct error *report_events(struct page *page, const struct model *model,
                                       struct spread *spread);

// What the other ranks do meanwhile, if the log has `ranks`.
MUST_CHECK struct error *help_report_events(const struct model *model, int halvings);

// The rest is for the files of this folder.

// threads.c: adds the table `tracks`. Gives the row of each of the survey's tracks, or UNKNOWN for
// one that has no room; free it.
int64_t *report_threads(struct page *page, const struct model *model, const struct steps *steps,
                        const struct event_survey *survey, struct results *results);

// roots.c: adds a part `tree` for each of the events that matter most, and to `results` the table
// `headline`.
MUST_CHECK struct error *report_trees(struct page *page, struct event_survey *survey,
                                      struct cell_reader *cells, struct results *results);

// Whether the event is the root of a trace.
bool is_request(struct cell_reader *cells, const struct event *event);
