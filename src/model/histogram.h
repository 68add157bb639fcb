// histogram.h: sparse histograms of the sizes and latencies of calls, for many owners in one map.
// Stored runs hold bin numbers, so their meaning is part of the database format.
#pragma once

#include "base/map.h"
#include "model/tally.h"

enum axis {
    AXIS_SIZE,    // Up to 4 KiB, then four times wider each; the upper edge is included.
    AXIS_LATENCY, // Exact below 64 ns, then 32 bins to a doubling.
};

enum {
    SIZE_BINS = 12,
    LATENCY_BINS = 59 * 32,
};

// The most that `latency_bin_middle` can differ from a value in its bin.
#define LATENCY_ERROR_PCT 1.6

struct bin {
    struct bin_key {
        uint32_t owner; // A site or an operation.
        uint16_t axis, number;
    } key;
    int64_t count, time_ns, bytes;
};

typedef MAP(struct bin) bin_map;

void bins_add(bin_map *bins, const struct bin *bin);

// Counts the calls at their mean size and, if `latency`, at their mean duration. That is exact
// for one call, or when the extremes share a bin. Calls that moved no bytes have no size bin.
void bins_add_tally(bin_map *bins, uint32_t owner, const struct tally *tally, bool latency);

// The largest size in the bin, or UNKNOWN for the last.
int64_t size_bin_top(unsigned number);

int64_t latency_bin_middle(unsigned number);
