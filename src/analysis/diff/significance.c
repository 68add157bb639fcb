#include "analysis/diff/significance.h"

#include "base/containers/map.h"

#include <math.h>

enum {
    MAX_EXACT_VALUES = 50,
    MAX_EXACT_EVENTS = 10000,
};

struct ranked {
    double value;
    bool first;
    size_t rank; // Twice the mean rank of its ties, which is a whole number.
};

typedef ARRAY(struct ranked) ranking;

static int ascending(const void *a, const void *b)
{
    return COMPARE(((const struct ranked *)a)->value, ((const struct ranked *)b)->value);
}

// Returns the sum of t^3 - t over the groups of t ties.
static double assign_ranks(ranking *all)
{
    ARRAY_SORT(all, ascending);
    double ties = 0;
    for (size_t start = 0, end = 0; start < all->count; start = end) {
        while (end < all->count && all->items[end].value == all->items[start].value)
            end++;
        for (size_t i = start; i < end; i++)
            all->items[i].rank = start + 1 + end;
        ties += pow((double)(end - start), 3) - (double)(end - start);
    }
    return ties;
}

// Counts the ways to choose `chosen` of the values, by the sum of their ranks.
static double exact_p(const ranking *all, size_t chosen, size_t observed)
{
    size_t sums = all->count * (all->count + 1) + 1, reach = 0;
    SCOPED(free_pointer) double *ways = xcalloc((chosen + 1) * sums, sizeof *ways);
    ways[0] = 1;
    for (size_t i = 0; i < all->count; reach += all->items[i++].rank)
        for (size_t taken = min_size(i + 1, chosen); taken > 0; taken--)
            for (size_t sum = 0; sum <= reach; sum++)
                ways[taken * sums + sum + all->items[i].rank] += ways[(taken - 1) * sums + sum];
    double below = 0, above = 0, total = 0;
    for (size_t sum = 0; sum < sums; sum++) {
        double count = ways[chosen * sums + sum];
        below += sum <= observed ? count : 0;
        above += sum >= observed ? count : 0;
        total += count;
    }
    return fmin(1, 2 * fmin(below, above) / total);
}

// With the correction for continuity. `spread` is the variance.
static double normal_p(double distance, double spread)
{
    return spread > 0 ? erfc(fmax(fabs(distance) - 0.5, 0) / sqrt(2 * spread)) : 1;
}

static double log_choose(double n, double k)
{
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

struct rank_test rank_test(const real_list *a, const real_list *b)
{
    SCOPED(array_deinit) ranking all = {0};
    ARRAY_EACH(value, a)
        ARRAY_PUSH(&all, (struct ranked){.value = *value, .first = true, .rank = 0});
    ARRAY_EACH(value, b)
        ARRAY_PUSH(&all, (struct ranked){.value = *value, .first = false, .rank = 0});
    double ties = assign_ranks(&all);
    size_t ranks = 0;
    ARRAY_EACH(value, &all)
        ranks += value->first ? value->rank : 0;

    double m = (double)a->count, n = (double)b->count, both = m + n;
    double u = ((double)ranks - m * (m + 1)) / 2;
    double spread = m * n / 12 * (both + 1 - ties / (both * (both - 1)));
    bool exact = a->count <= MAX_EXACT_VALUES && b->count <= MAX_EXACT_VALUES;
    return (struct rank_test){.u = fmin(u, m * n - u),
                              .p = exact ? exact_p(&all, a->count, ranks)
                                         : normal_p(u - m * n / 2, spread),
                              .least_p = fmin(1, 2 * exp(-log_choose(both, m))),
                              .lean = m * n / 2 - u};
}

struct tie {
    int64_t key; // The value.
    double first, second;
};

static int tie_order(const void *a, const void *b)
{
    return COMPARE(((const struct tie *)a)->key, ((const struct tie *)b)->key);
}

double counted_rank_test(const level_list *levels, bool *second_is_larger_out)
{
    SCOPED(map_deinit) MAP(struct tie) distinct = {0};
    ARRAY_EACH(level, levels) {
        struct tie *tie = MAP_GET(&distinct, &level->value);
        tie->first += (double)level->counts[0];
        tie->second += (double)level->counts[1];
    }
    ARRAY_SORT(&distinct, tie_order);
    double m = 0, n = 0, u = 0, ties = 0;
    ARRAY_EACH(tie, &distinct) {
        double both = tie->first + tie->second;
        u += tie->second * (m + tie->first / 2);
        ties += pow(both, 3) - both;
        m += tie->first;
        n += tie->second;
    }
    *second_is_larger_out = u > m * n / 2;
    double both = m + n, spread = m * n / 12 * (both + 1 - ties / (both * (both - 1)));
    return m > 0 && n > 0 ? normal_p(u - m * n / 2, spread) : NAN;
}

double count_test(int64_t a, int64_t b, double share)
{
    double n = (double)a + (double)b;
    if ((double)a > n * share) {
        a = b;
        share = 1 - share;
    }
    if (n > MAX_EXACT_EVENTS)
        return normal_p((double)a - n * share, n * share * (1 - share));
    double tail = 0;
    for (int64_t i = 0; i <= a; i++) {
        double k = (double)i;
        tail += exp(log_choose(n, k) + k * log(share) + (n - k) * log1p(-share));
    }
    return fmin(1, 2 * tail);
}

// By the finite series in the cosine of atan(t / sqrt(degrees)): Abramowitz and Stegun, 26.7.3-4.
double student_p(double t, size_t degrees)
{
    double angle = atan(fabs(t) / sqrt((double)degrees)), cosine = cos(angle);
    bool odd = degrees % 2;
    double sum = 0, term = odd ? cosine : 1;
    for (size_t power = odd; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return fmax(0, 1 - (odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum));
}

double t_test(const real_list *a, const real_list *b)
{
    double m = (double)a->count, n = (double)b->count, distance = mean(a) - mean(b);
    double squares = (m > 1 ? (m - 1) * variance(a) : 0) + (n > 1 ? (n - 1) * variance(b) : 0);
    if (distance == 0)
        return 1;
    return student_p(distance / sqrt(squares / (m + n - 2) * (1 / m + 1 / n)),
                     a->count + b->count - 2);
}
