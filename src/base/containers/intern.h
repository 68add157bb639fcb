// intern.h: a table that stores each distinct run of bytes once and numbers it from 1.
// Any thread may use it. Entries never move and are never freed.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/text/text.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    INTERN_PAGE_BITS = 15,
    INTERN_CACHE_ENTRIES = 4096,
};

struct interned {
    uint32_t size, id;
    char bytes[]; // Aligned to 8, and followed by a NUL.
};

struct intern_table {
    pthread_mutex_t lock;
    struct arena storage;
    struct map_index by_hash;
    _Atomic uintptr_t hint_slots, hint_mask; // Of `by_hash`, for reading without the lock.
    uint32_t count;
    const struct interned **pages[1 << (31 - INTERN_PAGE_BITS)];
};

// The lock is held too briefly to be worth sleeping for.
#define INTERN_TABLE_INIT {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP}

// One thread's recent look-ups in one table, which answer most without the lock.
struct intern_cache {
    const struct interned *entries[INTERN_CACHE_ENTRIES];
    uint16_t checks[INTERN_CACHE_ENTRIES]; // More bits of each hash, so that a miss reads no entry.
};

const struct interned *intern_locked(struct intern_table *table, uint32_t hash, const void *bytes,
                                     size_t size);

ALWAYS_INLINE uint32_t intern(struct intern_table *table, struct intern_cache *cache,
                              const void *bytes, size_t size)
{
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, size);
    const struct interned **entry = &cache->entries[hash % INTERN_CACHE_ENTRIES];
    uint16_t *check = &cache->checks[hash % INTERN_CACHE_ENTRIES];
    if (*check != hash >> 16 || !*entry || (*entry)->size != size ||
        !bytes_equal((*entry)->bytes, bytes, size)) {
        *entry = intern_locked(table, hash, bytes, size);
        *check = (uint16_t)(hash >> 16);
    }
    return (*entry)->id;
}

// A hint that these bytes will soon be interned, which in a large table waits for memory.
void intern_prefetch(const struct intern_table *table, const void *bytes, size_t size);

static inline const struct interned *intern_get(const struct intern_table *table, uint32_t id)
{
    return table->pages[id >> INTERN_PAGE_BITS][id % (1U << INTERN_PAGE_BITS)];
}
