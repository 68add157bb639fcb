#include "analysis/statistics.h"

#include "base/containers/radix_sort.h"

#include <math.h>

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static void sort_ascending(real_list *values)
{
    // The bits of numbers without a sign are in the order of the numbers.
    bool any_signed = false;
    ARRAY_EACH(value, values)
        any_signed |= signbit(*value) != 0;
    if (any_signed)
        ARRAY_SORT(values, ascending);
    else
        radix_sort(values->items, values->count, sizeof *values->items);
}

double quantile(real_list *values, double fraction)
{
    if (!values->count)
        return NAN;
    sort_ascending(values);
    double at = fraction * (double)(values->count - 1);
    size_t below = (size_t)at, above = min_size(below + 1, values->count - 1);
    return values->items[below] +
           (at - (double)below) * (values->items[above] - values->items[below]);
}

// Taken from the first value, so that the mean of equal values is exactly that value.
double mean(const real_list *values)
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

double variance(const real_list *values)
{
    double centre = mean(values), sum = 0;
    ARRAY_EACH(value, values)
        sum += (*value - centre) * (*value - centre);
    return values->count > 1 ? sum / (double)(values->count - 1) : NAN;
}

real_list real_list_copy(const real_list *values)
{
    real_list copy = {0};
    ARRAY_EACH(value, values)
        ARRAY_PUSH(&copy, *value);
    return copy;
}

struct estimate estimate_median(const real_list *values)
{
    SCOPED(array_deinit) real_list sorted = real_list_copy(values);
    struct estimate estimate = {.median = median(&sorted), .low = NAN, .high = NAN};
    double n = (double)sorted.count, tail = 0;
    for (size_t k = 0; k < sorted.count / 2; k++) {
        tail += exp(lgamma(n + 1) - lgamma((double)k + 1) - lgamma(n - (double)k + 1) - n * M_LN2);
        if (2 * tail > 0.05)
            break;
        estimate.low = sorted.items[k];
        estimate.high = sorted.items[sorted.count - 1 - k];
    }
    return estimate;
}
