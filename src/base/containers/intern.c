#include "base/containers/intern.h"

#include "base/system/workers.h"

enum {
    BLOCK_IDS = 1024, // A lane takes that many at a time. It divides a page.
};

static void grow_index(struct intern_table *table)
{
    for (size_t i = 0; i < INTERN_LANES; i++)
        pthread_mutex_lock(&table->lanes[i].lock);
    while (table->id_limit > table->by_hash.size / 4 * 3)
        map_index_grow(&table->by_hash, table->id_limit);
    table->hint_slots = (uintptr_t)table->by_hash.slots;
    table->hint_mask = table->by_hash.size - 1;
    for (size_t i = 0; i < INTERN_LANES; i++)
        pthread_mutex_unlock(&table->lanes[i].lock);
}

// The index has room for every id that a lane holds, so adding an entry never makes it grow.
static void give_ids(struct intern_table *table, struct intern_lane *lane)
{
    pthread_mutex_lock(&table->growing);
    uint32_t first = table->id_limit;
    if (first > INT32_MAX - BLOCK_IDS)
        out_of_memory();
    table->id_limit += BLOCK_IDS;
    if (table->id_limit > table->by_hash.size / 4 * 3)
        grow_index(table);
    if (first % INTERN_PAGE_IDS == 0)
        table->pages[first / INTERN_PAGE_IDS] = xcalloc(INTERN_PAGE_IDS, sizeof(struct interned *));
    pthread_mutex_lock(&lane->lock);
    lane->next_id = first ?: 1;
    lane->end_id = table->id_limit;
    pthread_mutex_unlock(&lane->lock);
    pthread_mutex_unlock(&table->growing);
}

// Locks the calling thread's lane, once that has an id left.
static struct intern_lane *enter_lane(struct intern_table *table)
{
    struct intern_lane *lane = &table->lanes[worker_index() % INTERN_LANES];
    pthread_mutex_lock(&lane->lock);
    while (lane->next_id == lane->end_id) {
        pthread_mutex_unlock(&lane->lock);
        give_ids(table, lane);
        pthread_mutex_lock(&lane->lock);
    }
    return lane;
}

static const struct interned *add(struct intern_table *table, struct intern_lane *lane,
                                  const void *bytes, size_t size)
{
    struct interned *entry = arena_alloc(&lane->storage, sizeof *entry + size + 1);
    entry->size = (uint32_t)size;
    entry->id = lane->next_id++;
    memcpy(entry->bytes, bytes, size);
    table->pages[entry->id / INTERN_PAGE_IDS][entry->id % INTERN_PAGE_IDS] = entry;
    return entry;
}

const struct interned *intern_shared(struct intern_table *table, uint32_t hash, const void *bytes,
                                     size_t size)
{
    struct intern_lane *lane = enter_lane(table);
    // If another thread adds the same bytes first, `own` is never used.
    const struct interned *own = NULL, *found = NULL;
    for (size_t at = hash; !found; at++) {
        struct map_slot *slot = &table->by_hash.slots[at & (table->by_hash.size - 1)], seen;
        __atomic_load(slot, &seen, __ATOMIC_ACQUIRE);
        if (!seen.row) {
            own = own ?: add(table, lane, bytes, size);
            struct map_slot filled = {.hash = hash, .row = own->id};
            if (__atomic_compare_exchange(slot, &seen, &filled, false, __ATOMIC_ACQ_REL,
                                          __ATOMIC_ACQUIRE))
                found = own;
        }
        const struct interned *other =
            !found && seen.hash == hash ? intern_get(table, seen.row) : NULL;
        if (other && other->size == size && memcmp(other->bytes, bytes, size) == 0)
            found = other;
    }
    pthread_mutex_unlock(&lane->lock);
    return found;
}

// The table may grow meanwhile, but prefetching a wrong address does no harm.
void intern_prefetch(const struct intern_table *table, const void *bytes, size_t size)
{
    uintptr_t slot = (uint32_t)XXH3_64bits(bytes, size) & table->hint_mask;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)(table->hint_slots + slot * sizeof(struct map_slot)), 1);
}
