// epochs.h: a run's epochs, over all the processes that have them.
#pragma once

#include "analysis/io/groups.h"

struct epoch {
    struct span span;    // From the first process's start to the last one's end.
    int64_t processes;   // That ran it.
    int64_t duration_ns; // Their mean.
    int64_t calls, bytes;
    // Summed over threads; UNKNOWN if the epoch has none. Loading is the longest such layer.
    int64_t io_ns, loading_ns, compute_ns;
    bool estimated;
};

typedef ARRAY(struct epoch) epoch_list;

// Item 0 is epoch 1.
epoch_list list_epochs(const struct model *model);
