// ids.h: finds the event that a user names by an id.
#pragma once

#include "analysis/table.h"
#include "events/log/columns.h"
#include "model/model.h"

// Of the event's own id, its parent's or its trace's; 0 if it has none.
uint64_t hash_of_id(struct cell_reader *cells, const struct event *event, enum event_column column);

// `id` is that of an event, TRACE:EVENT, or that of a trace, for its first root. An id that several
// events have is warned of.
MUST_CHECK struct error *find_event(const struct model *model, struct cell_reader *cells,
                                    const char *id, struct results *results,
                                    struct event *event_out);
