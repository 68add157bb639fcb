#include "model/histogram.h"

static unsigned bit_length(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint16_t size_bin(int64_t bytes)
{
    unsigned number = (bit_length((uint64_t)(bytes - 1) >> 12) + 1) / 2;
    return (uint16_t)min_size(number, SIZE_BINS - 1);
}

int64_t size_bin_top(unsigned number)
{
    return number + 1 < SIZE_BINS ? INT64_C(4096) << (2 * number) : UNKNOWN;
}

static uint16_t latency_bin(int64_t ns)
{
    unsigned shift = bit_length((uint64_t)ns >> 6);
    return (uint16_t)(shift * INT64_C(32) + (ns >> shift));
}

int64_t latency_bin_middle(unsigned number)
{
    if (number < 64)
        return number;
    unsigned shift = number / 32 - 1;
    return ((int64_t)(number % 32 + 32) << shift) + (INT64_C(1) << (shift - 1));
}

ALWAYS_INLINE void add_to_bin(bin_map *bins, struct bin_key key, int64_t count, int64_t time_ns,
                              int64_t bytes)
{
    struct bin *sum = MAP_GET(bins, &key);
    sum->count = add_capped(sum->count, count);
    sum->time_ns = add_capped(sum->time_ns, time_ns);
    sum->bytes = add_capped(sum->bytes, bytes);
}

void bins_add(bin_map *bins, const struct bin *bin)
{
    add_to_bin(bins, bin->key, bin->count, bin->time_ns, bin->bytes);
}

static int64_t mean_rounded_up(int64_t total, int64_t count)
{
    return count == 1 ? total : total / count + (total % count != 0);
}

void bins_add_tally(bin_map *bins, uint32_t owner, const struct tally *tally, bool latency)
{
    if (!tally->count)
        return;
    if (tally->bytes) {
        uint16_t number = size_bin(mean_rounded_up(tally->bytes, tally->count));
        add_to_bin(bins, (struct bin_key){owner, AXIS_SIZE, number}, tally->count, tally->time_ns,
                   tally->bytes);
    }
    if (latency && tally_time(tally) != UNKNOWN) {
        uint16_t number = latency_bin(mean_rounded_up(tally->time_ns, tally->count));
        add_to_bin(bins, (struct bin_key){owner, AXIS_LATENCY, number}, tally->count,
                   tally->time_ns, tally->bytes);
    }
}
