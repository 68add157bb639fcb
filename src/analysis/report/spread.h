// spread.h: the model counts a call in the bucket where it starts, but the page draws it over its
// duration. This gathers what has to move between steps for that.
#pragma once

#include "analysis/report/steps.h"
#include "events/log/log.h"

// To be added to what starts in a step. The amounts are negative for what goes on beyond it.
struct spread_change {
    struct spread_key {
        uint64_t layers;
        int64_t step;
        process_id process;
        uint32_t kind; // enum kind
    } key;
    int64_t time_ns, bytes;
};

// Set the first two members, and zero the rest.
struct spread {
    const struct model *model;
    const struct steps *steps;
    MAP(struct spread_change) changes;
};

void spread_add(struct spread *spread, const struct logged_call *call);
void spread_join(struct spread *spread, const struct spread *other);
void spread_deinit(struct spread *spread);
