// change_points.h: where a series of values moves to a new level and stays there.
#pragma once

#include "analysis/statistics.h"

#define DEFAULT_THRESHOLD_PCT 5.0 // The least change that counts.

struct change_point {
    size_t index;         // Of the first value at the new level.
    double before, after; // The medians of the stretches on either side.
    double change_pct, p;
};

typedef ARRAY(struct change_point) change_point_list;

// E-divisive means proposes splits in overlapping windows. Those stay whose stretches have two
// values or more each, and differ by `least_pct` and by Student's test at 0.001.
// For the caller to deinitialise; in order.
change_point_list find_change_points(const real_list *values, double least_pct);

// `new` against `base`, in percent: 0 if they are equal, and infinite if only `base` is 0.
double percent_change(double base, double new);
