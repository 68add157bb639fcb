#include "analysis/statistics.h"

#include <math.h>

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double quantile(real_list *values, double fraction)
{
    if (!values->count)
        return NAN;
    ARRAY_SORT(values, ascending);
    double at = fraction * (double)(values->count - 1);
    size_t below = (size_t)at, above = min_size(below + 1, values->count - 1);
    return values->items[below] +
           (at - (double)below) * (values->items[above] - values->items[below]);
}

// Taken from the first value, so that the mean of equal values is exactly that value.
static double mean(const real_list *values)
{
    double sum = 0;
    ARRAY_EACH(value, values)
        sum += *value - values->items[0];
    return values->count ? values->items[0] + sum / (double)values->count : NAN;
}

double correlation(const real_list *x, const real_list *y)
{
    double mean_x = mean(x), mean_y = mean(y), xy = 0, xx = 0, yy = 0;
    for (size_t i = 0; i < x->count; i++) {
        double dx = x->items[i] - mean_x, dy = y->items[i] - mean_y;
        xy += dx * dy;
        xx += dx * dx;
        yy += dy * dy;
    }
    return xx > 0 && yy > 0 ? fmax(-1, fmin(1, xy / sqrt(xx * yy))) : NAN;
}
