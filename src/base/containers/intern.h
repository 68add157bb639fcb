// intern.h: a table that stores each distinct run of bytes once and gives it an id above 0.
// Any thread may use it. Entries never move and are never freed.
//
// One lock for all threads would pass from core to core with every new entry. So each thread adds
// through a lane of its own, and all lanes are locked only while the index grows.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/text/text.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    INTERN_PAGE_IDS = 1 << 15,
    INTERN_LANES = 32, // More threads than that share them.
    INTERN_CACHE_ENTRIES = 4096,
    CACHE_LINE_BYTES = 128, // Processors fetch lines of 64 in pairs.
};

struct interned {
    uint32_t size, id;
    char bytes[]; // Aligned to 8, and followed by a NUL.
};

struct intern_lane {
    _Alignas(CACHE_LINE_BYTES) pthread_mutex_t lock;
    struct arena storage;
    uint32_t next_id, end_id;
};

struct intern_table {
    struct intern_lane lanes[INTERN_LANES];
    struct map_index by_hash;
    _Atomic uintptr_t hint_slots, hint_mask; // Of `by_hash`, for reading without a lock.
    const struct interned **pages[INT32_MAX / INTERN_PAGE_IDS + 1];
    pthread_mutex_t growing;
    uint32_t id_limit; // Every id is below it. Not every number below it is an id.
};

#define INTERN_TABLE_INIT                                                       \
    {.lanes = {[0 ... INTERN_LANES - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}}, \
     .growing = PTHREAD_MUTEX_INITIALIZER}

// One thread's recent look-ups in one table, which answer most without the index.
struct intern_cache {
    const struct interned *entries[INTERN_CACHE_ENTRIES];
    uint16_t checks[INTERN_CACHE_ENTRIES]; // More bits of each hash, so that a miss reads no entry.
};

const struct interned *intern_shared(struct intern_table *table, uint32_t hash, const void *bytes,
                                     size_t size);

ALWAYS_INLINE uint32_t intern(struct intern_table *table, struct intern_cache *cache,
                              const void *bytes, size_t size)
{
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, size);
    const struct interned **entry = &cache->entries[hash % INTERN_CACHE_ENTRIES];
    uint16_t *check = &cache->checks[hash % INTERN_CACHE_ENTRIES];
    if (*check != hash >> 16 || !*entry || (*entry)->size != size ||
        !bytes_equal((*entry)->bytes, bytes, size)) {
        *entry = intern_shared(table, hash, bytes, size);
        *check = (uint16_t)(hash >> 16);
    }
    return (*entry)->id;
}

// A hint that these bytes will soon be interned, which in a large table waits for memory.
void intern_prefetch(const struct intern_table *table, const void *bytes, size_t size);

// NULL for a number below `id_limit` that is no id.
static inline const struct interned *intern_get(const struct intern_table *table, uint32_t id)
{
    return table->pages[id / INTERN_PAGE_IDS][id % INTERN_PAGE_IDS];
}
