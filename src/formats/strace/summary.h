// summary.h: the table that `strace -c` prints, with whichever columns -U chose.
#pragma once

#include "formats/format.h"

struct summary_column {
    size_t start, size;
    int meaning;
};

// Zeroed, it has seen no table.
struct call_summary {
    struct text header;
    ARRAY(struct summary_column) columns;
    int rules; // Dashed lines since the header.
    ARRAY(struct aggregate) rows;
    bool timed;
};

bool is_summary_header(struct slice line);

// Returns whether `line` is part of a table.
bool call_summary_add(struct call_summary *summary, struct slice line);

// Pushes the rows, unless `log_has_calls` says that they would be counted twice.
void call_summary_finish(struct call_summary *summary, const struct source *source,
                         bool log_has_calls);
