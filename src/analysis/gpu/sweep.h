// sweep.h: goes through one GPU's time, adds up what ran, and charges the rest to its causes.
#pragma once

#include "analysis/gpu/host.h"
#include "analysis/gpu/study.h"

struct device_work {
    const struct replay *replay;
    const host_threads *threads;
    const struct collectives *collectives; // Of all recordings.
    const struct work *first, *end;
    struct gpu_name name;
    struct span span;                    // Of the chosen work, cut to the replay's range.
    const struct collective_wait *waits; // One for each piece of work; valid for collectives.
    struct device_total *total;
    struct step_total *steps; // One for each of the replay's.
};

void sweep_device(struct study *study, const struct device_work *device);
