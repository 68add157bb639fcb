// map.h: hash maps whose rows lie in one array, in the order they were added.
// A row is a struct whose first member is `key`. Keys are compared as bytes, so they must have
// no padding. A zeroed map is empty; adding may move the rows, but their indexes stay.
#pragma once

#include "base/containers/array.h"

#define XXH_INLINE_ALL
#include <assert.h>
#include <xxhash.h>

struct map_slot {
    _Alignas(uint64_t) uint32_t hash; // So that a slot can be changed atomically.
    uint32_t row;                     // Index + 1; 0 in a free slot.
};

struct map_index {
    struct map_slot *slots;
    size_t size; // 0 or a power of two.
};

#define MAP(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
        struct map_index index; \
    }

// Makes room for `count` rows.
void map_index_grow(struct map_index *index, size_t count);

ALWAYS_INLINE uint32_t map_hash(const void *key, size_t size)
{
    if (size > sizeof(uint64_t))
        return (uint32_t)XXH3_64bits(key, size);
    uint64_t word = 0; // One multiplication mixes a word well enough.
    memcpy(&word, key, size);
    unsigned __int128 product = (unsigned __int128)word * 0x9e3779b97f4a7c15;
    return (uint32_t)((uint64_t)(product >> 64) ^ (uint64_t)product >> 32);
}

// The slot that holds `key`, or the free slot where it belongs, with its hash filled in.
ALWAYS_INLINE struct map_slot map_probe(const struct map_index *index, const void *rows,
                                        size_t row_size, const void *key, size_t key_size,
                                        size_t *at_out)
{
    uint32_t hash = map_hash(key, key_size);
    for (size_t at = hash;; at++) {
        *at_out = at & (index->size - 1);
        struct map_slot slot = index->slots[*at_out];
        if (!slot.row || !rows)
            return (struct map_slot){.hash = hash, .row = 0};
        if (slot.hash == hash &&
            memcmp((const char *)rows + (slot.row - 1) * row_size, key, key_size) == 0)
            return slot;
    }
}

ALWAYS_INLINE void map_prefetch(const struct map_index *index, const void *key, size_t key_size)
{
    if (index->size)
        __builtin_prefetch(&index->slots[map_hash(key, key_size) & (index->size - 1)]);
}

#define MAP_PROBE(map, key_pointer, at_out)                                     \
    map_probe(&(map)->index, (map)->items, sizeof *(map)->items, (key_pointer), \
              sizeof(map)->items->key, (at_out))

// The row for `*key_pointer`, or NULL.
#define MAP_FIND(map, key_pointer)                                                          \
    ({                                                                                      \
        const typeof((map)->items->key) *find_key = (key_pointer);                          \
        size_t find_at;                                                                     \
        uint32_t find_row = (map)->index.size ? MAP_PROBE(map, find_key, &find_at).row : 0; \
        find_row ? &(map)->items[find_row - 1] : NULL;                                      \
    })

// The row for `*key_pointer`. A new one is zeroed but for its key, and sets `*added_out`.
#define MAP_PUT(map, key_pointer, added_out)                         \
    ({                                                               \
        const typeof((map)->items->key) *put_key = (key_pointer);    \
        if ((map)->count * 2 >= (map)->index.size)                   \
            map_index_grow(&(map)->index, (map)->count + 1);         \
        size_t put_at;                                               \
        struct map_slot put_slot = MAP_PROBE(map, put_key, &put_at); \
        *(added_out) = !put_slot.row;                                \
        if (!put_slot.row) {                                         \
            typeof((map)->items) put_row = ARRAY_ADD(map);           \
            memset(put_row, 0, sizeof *put_row);                     \
            memcpy(&put_row->key, put_key, sizeof *put_key);         \
            put_slot.row = (uint32_t)(map)->count;                   \
            (map)->index.slots[put_at] = put_slot;                   \
        }                                                            \
        assert((map)->items);                                        \
        &(map)->items[put_slot.row - 1];                             \
    })

// Asks the processor for the key's slot. In a large map, call it some keys ahead of the look-up.
#define MAP_PREFETCH(map, key_pointer) \
    map_prefetch(&(map)->index, (key_pointer), sizeof(map)->items->key)

#define MAP_GET(map, key_pointer) MAP_PUT(map, key_pointer, &(bool){false})

// Drops the rows for which `condition` is false, with `row` a pointer to each. Indexes change.
#define MAP_KEEP(map, row, condition)                       \
    do {                                                    \
        typeof(*(map)) kept_rows = {0};                     \
        ARRAY_EACH(row, map)                                \
            if (condition)                                  \
                *MAP_GET(&kept_rows, &(row)->key) = *(row); \
        map_deinit(map);                                    \
        *(map) = kept_rows;                                 \
    } while (0)

// Sorts the rows. The map can then be walked and freed, but no longer searched.
#define MAP_SORT(map, compare) (map_index_deinit(&(map)->index), ARRAY_SORT(map, compare))

void map_index_deinit(struct map_index *index);

// Takes the address of any MAP, so it also serves SCOPED.
void map_deinit(void *map);
