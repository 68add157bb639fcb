// intern.h: a table that stores each distinct run of bytes once and numbers it from 1.
// Any thread may use it. Entries never move and are never freed.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"

#include <pthread.h>

enum {
    INTERN_PAGE_BITS = 15,
};

struct interned {
    uint32_t size, id;
    char bytes[]; // Aligned to 8, and followed by a NUL.
};

struct intern_table {
    pthread_mutex_t lock;
    struct arena storage;
    struct map_index by_hash;
    uint32_t count;
    const struct interned **pages[1 << (31 - INTERN_PAGE_BITS)];
};

#define INTERN_TABLE_INIT {.lock = PTHREAD_MUTEX_INITIALIZER}

// One thread's recent look-ups in one table, which answer most without the lock.
struct intern_cache {
    const struct interned *entries[4096];
};

const struct interned *intern_locked(struct intern_table *table, uint32_t hash, const void *bytes,
                                     size_t size);

ALWAYS_INLINE uint32_t intern(struct intern_table *table, struct intern_cache *cache,
                              const void *bytes, size_t size)
{
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, size);
    const struct interned **entry = &cache->entries[hash % COUNT_OF(cache->entries)];
    if (!*entry || (*entry)->size != size || !bytes_equal((*entry)->bytes, bytes, size))
        *entry = intern_locked(table, hash, bytes, size);
    return (*entry)->id;
}

static inline const struct interned *intern_get(const struct intern_table *table, uint32_t id)
{
    return table->pages[id >> INTERN_PAGE_BITS][id % (1U << INTERN_PAGE_BITS)];
}
