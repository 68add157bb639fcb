// wall.h: a recording's first answer: the parts of its wall time, the user's functions that have
// it, and what to do about it. record/wall/ has decided whose time each instant is.
#pragma once

#include "analysis/findings.h"
#include "analysis/wall/places.h"
#include "events/stacks/waits.h"
#include "model/tables/samples.h"

// The parts of the wall time. The waits come first, by `enum awaited`.
enum {
    PART_COMPUTING = AWAITS_COUNT,
    PART_KERNEL,
    PART_GPU, // In a GPU's driver, which mostly waits by spinning.
    PART_UNACCOUNTED,
    WALL_PARTS,
};

int wall_part_of(stack_id stack);

struct part_names {
    const char *name, *phrase; // Such as "network" and "waiting for a socket".
};

struct part_names wall_part_names(int part);

static inline bool is_wall_row(const struct sample_row *row)
{
    return row->key.sample.metric == metric_atom(METRIC_WALL);
}

// 0 unless the model has the metric.
int64_t wall_total_ns(const struct model *model);

// Adds the table `wall`, and the first sentence. The model must have the metric.
void analyse_wall(const struct model *model, struct results *results);
// The same, where the metric has been cut down to one event of one run.
struct table *analyse_wall_of_one(const struct model *model, struct results *results);

// Adds the table `own`: the user's functions, each with the time of the libraries and the kernel
// below it.
struct table *analyse_own(const struct model *model, struct results *results);

// Whether the model has a metric that the table is made of.
bool has_own_times(const struct model *model);

// Appends. It needs the counters.
void find_wall_problems(const struct model *model, finding_list *findings);
