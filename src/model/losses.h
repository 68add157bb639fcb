// losses.h: everything that was skipped, repaired or dropped, added up by reason.
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "model/events.h"

struct loss_total {
    atom key; // The reason.
    enum severity severity;
    int64_t count;
    struct place first;
    atom place; // `first`, in words; may be 0.
};

typedef MAP(struct loss_total) loss_map;

void losses_add(loss_map *losses, const struct loss *loss);
void losses_merge(loss_map *losses, const struct loss_total *total);

// For a loss that belongs to the whole run.
void losses_note(loss_map *losses, enum severity severity, const char *reason, int64_t count,
                 const char *place);

// Worst first. No more can be added afterwards.
void losses_sort(loss_map *losses);

// One line for a person: the place, the reason and the count.
const char *loss_describe(const struct loss_total *loss);

// An error that names the first damage, if there is any.
MUST_CHECK struct error *losses_refuse_damage(const loss_map *losses);
