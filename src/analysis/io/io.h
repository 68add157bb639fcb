// io.h: the tables of `sonde io`. docs/io.md defines every column.
#pragma once

#include "analysis/io/groups.h"
#include "analysis/summary.h"

#define IO_NEEDS (NEED_FILES | NEED_TIMELINE | NEED_LAYERS)

// Adds `summary`, `kinds`, `sizes` and `ignored`, and warns if the trace lacks sizes or names.
void analyse_io_totals(const struct model *model, struct results *results);

// Adds `layers` and `bucket_overlap`.
void analyse_layers(const struct model *model, struct results *results);

// Adds `epochs`.
void analyse_epochs(const struct model *model, struct results *results);

// Adds `timeline`, the sparklines.
void analyse_timeline(const struct model *model, struct results *results);

// Adds the table that is named after `dimensions`, such as `by_time_process`.
struct table *analyse_view(const struct model *model, unsigned dimensions, uint64_t layers,
                           struct results *results);

// Adds `system`: how I/O time moves with the system counters.
void analyse_system(const struct model *model, struct results *results);

// Adds `findings`.
void analyse_findings(const struct model *model, struct results *results);

// The calls of the I/O layer. Its `count` is 0 if there are none.
struct group io_total(const struct model *model);
