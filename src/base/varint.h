// varint.h: LEB128 numbers in sonde's own scratch data. Nothing here checks bounds, so it is not
// for reading input.
#pragma once

#include "base/macros.h"

enum {
    VARINT_MAX_BYTES = 10,
};

ALWAYS_INLINE uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

ALWAYS_INLINE uint64_t varint_get(const uint8_t **at)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}
