#include "events/log/journal.h"

enum {
    MAX_RECORD = VARINT_MAX_BYTES + 1 + JOURNAL_MAX_PAYLOAD,
    USUAL_RECORD = 32, // Copied as one fixed piece.
    CURSOR_BYTES = 8192,
    SORTED_RUN = 32,
};

static bool precedes(const struct journal_entry *a, const struct journal_entry *b)
{
    return a->lane != b->lane ? a->lane < b->lane : a->at_ns < b->at_ns;
}

// Tracers write an event when it ends, so a batch is sorted but for the parents. This merge sort
// touches only the entries that are out of place.
static void sort_entries(struct journal_entry *entries, size_t count, struct journal_entry *scratch)
{
    if (count <= SORTED_RUN) {
        for (size_t i = 1; i < count; i++) {
            struct journal_entry entry = entries[i];
            size_t at = i;
            for (; at && precedes(&entry, &entries[at - 1]); at--)
                entries[at] = entries[at - 1];
            entries[at] = entry;
        }
        return;
    }
    size_t left = count / 2, right = 0;
    sort_entries(entries, left, scratch);
    sort_entries(entries + left, count - left, scratch);
    for (; left + right < count && precedes(&entries[left + right], &entries[left - 1]); right++)
        scratch[right] = entries[left + right];
    while (right) {
        size_t to = left + right - 1;
        bool from_left = left && precedes(&scratch[right - 1], &entries[left - 1]);
        entries[to] = from_left ? entries[--left] : scratch[--right];
    }
}

// Writes the leading entries that share a lane as one block, and returns the first that is left.
static const struct journal_entry *write_block(struct journal *journal,
                                               const struct journal_entry *entry,
                                               const struct journal_entry *end)
{
    uint8_t *start = (uint8_t *)journal->sealed.tail.items + journal->sealed.tail.count,
            *at = start;
    struct journal_block block = {
        .journal = journal,
        .first_ns = entry->at_ns,
        .last_ns = 0,
        .offset = spill_size(&journal->sealed),
        .size = 0,
        .lane = entry->lane,
    };
    for (int64_t previous = entry->at_ns; entry < end && entry->lane == block.lane; entry++) {
        at = varint_put(at, (uint64_t)entry->at_ns - (uint64_t)previous);
        previous = entry->at_ns;
        const uint8_t *payload = journal->payloads.items + entry->offset;
        if (*payload < USUAL_RECORD)
            memcpy(at, payload, USUAL_RECORD);
        else
            memcpy(at, payload, 1U + *payload);
        at += 1 + *payload;
    }
    block.last_ns = entry[-1].at_ns;
    block.size = (uint32_t)(at - start);
    journal->sealed.tail.count += block.size;
    ARRAY_PUSH(&journal->blocks, block);
    return entry;
}

void journal_seal_batch(struct journal *journal)
{
    size_t count = journal->batch.count;
    ARRAY_RESERVE(&journal->scratch, count);
    ARRAY_RESERVE(&journal->sealed.tail,
                  journal->payloads.count + count * VARINT_MAX_BYTES + MAX_RECORD);
    sort_entries(journal->batch.items, count, journal->scratch.items);
    for (size_t done = 0; done < count;)
        done = (size_t)(write_block(journal, journal->batch.items + done,
                                    journal->batch.items + count) -
                        journal->batch.items);
    journal->batch.count = journal->payloads.count = 0;

    spill_flush_if_full(&journal->sealed);
}

struct error *journal_close(struct journal *journal)
{
    if (journal->batch.count)
        journal_seal_batch(journal);
    return error_take(&journal->sealed.error);
}

void journal_deinit(struct journal *journal)
{

    array_deinit(&journal->blocks);
    array_deinit(&journal->batch);
    array_deinit(&journal->scratch);
    array_deinit(&journal->payloads);
    spill_deinit(&journal->sealed);
}

struct journal_cursor {
    struct journal_record record;
    const uint8_t *at, *end;
    uint32_t loaded; // Bytes of the block.
    uint8_t buffer[CURSOR_BYTES];
};

static struct error *cursor_load(struct journal_cursor *cursor)
{
    const struct journal_block *block = cursor->record.block;
    const struct journal *journal = block->journal;
    size_t kept = (size_t)(cursor->end - cursor->at);
    memmove(cursor->buffer, cursor->at, kept);
    size_t size = min_size(CURSOR_BYTES - kept, block->size - cursor->loaded);
    uint64_t offset = block->offset + cursor->loaded;
    TRY(spill_read(&journal->sealed, offset, size, cursor->buffer + kept));
    cursor->loaded += (uint32_t)size;
    cursor->at = cursor->buffer;
    cursor->end = cursor->buffer + kept + size;
    return NULL;
}

static inline bool cursor_advance(struct journal_reader *reader, struct journal_cursor *cursor)
{
    if (cursor->end - cursor->at < MAX_RECORD && cursor->loaded < cursor->record.block->size)
        reader->error = error_first(reader->error, cursor_load(cursor));
    if (cursor->at == cursor->end || reader->error)
        return false;
    cursor->record.at_ns = (int64_t)((uint64_t)cursor->record.at_ns + varint_get(&cursor->at));
    cursor->record.payload = cursor->at + 1;
    cursor->at += 1 + *cursor->at;
    return true;
}

static inline void sift_down(struct journal_cursor **heap, size_t count)
{
    for (size_t at = 0, child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1]->record.at_ns < heap[child]->record.at_ns;
        if (heap[at]->record.at_ns <= heap[child]->record.at_ns)
            break;
        struct journal_cursor *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static void open_block(struct journal_reader *reader)
{
    struct journal_cursor *cursor = xmalloc(sizeof *cursor);
    cursor->record = (struct journal_record){
        .block = reader->waiting, .at_ns = reader->waiting->first_ns, .payload = NULL};
    cursor->at = cursor->end = cursor->buffer;
    cursor->loaded = 0;
    reader->waiting++;
    while (cursor_advance(reader, cursor) && cursor->record.at_ns < reader->since_ns)
        continue;

    ARRAY_PUSH(&reader->open, cursor);
    struct journal_cursor **heap = reader->open.items;
    size_t at = reader->open.count - 1;
    for (; at && cursor->record.at_ns < heap[(at - 1) / 2]->record.at_ns; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = cursor;
}

static int by_first_time(const void *a, const void *b)
{
    return COMPARE(((const struct journal_block *)a)->first_ns,
                   ((const struct journal_block *)b)->first_ns);
}

void journal_reader_init(struct journal_reader *reader, block_list *blocks)
{
    *reader = (struct journal_reader){.since_ns = INT64_MIN};
    ARRAY_RESERVE(&reader->open, 1);
    if (!blocks->count)
        return;
    ARRAY_SORT(blocks, by_first_time);
    reader->waiting = blocks->items;
    reader->end = blocks->items + blocks->count;
}

bool journal_read(struct journal_reader *reader, struct journal_record *record_out)
{
    if (reader->started && reader->open.count) {
        struct journal_cursor **heap = reader->open.items;
        if (!cursor_advance(reader, heap[0])) {
            struct journal_cursor *done = heap[0];
            heap[0] = heap[--reader->open.count];
            free(done);
        }
        sift_down(heap, reader->open.count);
    }
    reader->started = true;
    // A block is opened only when its time has come, so few are open at once.
    while (reader->waiting != reader->end &&
           (!reader->open.count || reader->waiting->first_ns < reader->open.items[0]->record.at_ns))
        open_block(reader);
    if (!reader->open.count || reader->error)
        return false;
    const struct journal_record *record = &reader->open.items[0]->record;
    record_out->block = record->block; // One copy of all three would wait for the stores to them.
    record_out->at_ns = record->at_ns;
    record_out->payload = record->payload;
    return true;
}

struct error *journal_reader_finish(struct journal_reader *reader)
{
    ARRAY_EACH(cursor, &reader->open)
        free(*cursor);
    array_deinit(&reader->open);
    return error_take(&reader->error);
}
