// family.h: one event and all that descend from it.
#pragma once

#include "analysis/table.h"
#include "events/log/columns.h"
#include "events/log/slices.h"
#include "model/model.h"

struct member {
    struct span span;    // Cut to that of its parent, so it may be empty.
    int64_t duration_ns; // As recorded, or UNKNOWN.
    const struct logged_site *site;
    int64_t start_ns; // These three are those of its event.
    int64_t number;
    uint64_t detail;
    uint32_t parent; // An earlier member. The first member has none.
};

struct family {
    struct event event;
    ARRAY(struct member) members; // The first is `event`.
};

// `id` is as for `find_event`. `*family_out` must start zeroed.
MUST_CHECK struct error *find_family(const struct model *model, const char *id,
                                     struct results *results, struct family *family_out);
void family_deinit(struct family *family);

// What is needed to make the families of several events, from one pass over the log.
struct kin;

// The first roots matter most. It holds at most `max_candidates` events that may be members, and
// only counts the others. It borrows `slices`, which must have been read if there are several.
// Destroy `*kin_out` after a failure too.
MUST_CHECK struct error *kin_create(struct log_slices *slices, const struct event *roots,
                                    size_t count, size_t max_candidates, struct kin **kin_out);
// How many events may be members. Those of roots that share them count only the first time.
int64_t kin_size(struct kin *kin, const struct event *root);
void kin_give_up(struct kin *kin, const struct event *root);
// Reads the log again if there was no room for some family that has not been given up.
MUST_CHECK struct error *kin_complete(struct kin *kin);
void kin_destroy(struct kin **kin);
// After that, for one of the roots; false if it was given up. `*family_out` must start zeroed.
bool kin_family(struct kin *kin, const struct event *root, struct family *family_out);
