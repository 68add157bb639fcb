// timeline.h: a model's operations bucket by bucket, whatever resolution they were read at.
//
// Rows finer than the granularity were rolled up by `finish`. Coarser ones are split here, as they
// are read, so splitting takes no memory. Count, errors, time and bytes are conserved exactly.
#pragma once

#include "model/model.h"

struct timeline_row {
    const struct operation *operation;
    int64_t bucket; // UNKNOWN for calls without a time.
    int32_t epoch;
    bool estimated; // Split from a wider row.
    struct tally tally;
};

// Start with `{model}`. Rows come thread by thread.
struct timeline {
    const struct model *model;
    size_t process, cell;
    uint32_t part;
};

bool timeline_next(struct timeline *timeline, struct timeline_row *row_out);

// Part `part` of `whole` cut into `parts`. Remainders go to the first parts and the extremes are
// copied. If `weighted`, time rises from the first part to the last as the shortest call's does to
// the longest's.
struct tally tally_part(const struct tally *whole, int64_t part, int64_t parts, bool weighted);
