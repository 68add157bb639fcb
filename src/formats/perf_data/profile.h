// profile.h: from the kernel's records, as they come out of the ring buffers, to samples and
// process facts in a sink. Zero it, set `source` and `machine`, and do not move it.
#pragma once

#include "formats/cpu_code.h"
#include "formats/perf_data/chains.h"
#include "formats/perf_data/order.h"

struct perf_profile {
    const struct source *source;
    uint16_t machine;    // That was recorded: EM_X86_64, ...
    ARRAY(atom) command; // The recorder's own words, if they are known.
    struct perf_events events;
    struct tasks tasks;

    struct record_queue queue;
    struct chains chains;
    struct cpu_code code;
    int64_t sample_count, throttle_count;
    int64_t lost_records, lost_samples; // perf may report one loss as both.
};

void perf_profile_deinit(struct perf_profile *profile);

// Takes one record, with its header. False if it is malformed.
bool perf_profile_add(struct perf_profile *profile, struct slice bytes);

// Call it after each pass over all the ring buffers.
void perf_profile_end_round(struct perf_profile *profile);

// Handles the records that still wait, and reports the processes and the losses.
void perf_profile_finish(struct perf_profile *profile);
