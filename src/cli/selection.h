// selection.h: what --process, --thread, --since and --until leave, for exports of single events.
#pragma once

#include "cli/common.h"

// Start it zeroed.
struct selection {
    const struct query *query; // NULL if everything is selected.
    struct model model;
};

// Names of processes, and the start of the run, are known only at its end: so this is a first pass,
// if any of those options is given. It borrows `options`.
MUST_CHECK struct error *selection_init(struct selection *selection, const struct args *args,
                                        const struct load_options *options);
void selection_deinit(struct selection *selection);

// NO_TIME is in every window.
bool selection_has_time(const struct selection *selection, int64_t at_ns);

// `name` may be 0, to be looked up.
bool selection_has_thread(const struct selection *selection, atom host, int64_t pid, int64_t tid,
                          atom name);
