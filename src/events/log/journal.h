// journal.h: small records that go in as they come and are read back in time order.
//
// Whatever needs the whole run (its first instant, its preset, its epochs) is worked out by
// replaying a journal, so the input is read once. Records are kept in sorted blocks, about a dozen
// bytes each, in a spill.
#pragma once

#include "base/varint.h"
#include "events/log/spill.h"

enum {
    JOURNAL_MAX_PAYLOAD = 250,
    JOURNAL_BATCH = 8192,
};

// Records of one lane, in time order.
struct journal_block {
    const struct journal *journal;
    int64_t first_ns, last_ns;
    uint64_t offset;
    uint32_t size;
    uint32_t lane;
};

typedef ARRAY(struct journal_block) block_list;

struct journal_entry {
    int64_t at_ns;
    uint32_t lane;
    uint32_t offset; // In `payloads`, of the size byte before this one's.
};

// A zeroed journal is empty. It serves one writing thread, and must not move once written to.
struct journal {
    const void *owner; // For the reader; the journal does not use it.
    block_list blocks;

    ARRAY(struct journal_entry) batch, scratch;
    ARRAY(uint8_t) payloads;
    struct spill sealed;
};

void journal_seal_batch(struct journal *journal);

// Returns room for a payload. Pass its end to `journal_end`.
static inline uint8_t *journal_begin(struct journal *journal, uint32_t lane, int64_t at_ns)
{
    if (journal->batch.count == JOURNAL_BATCH)
        journal_seal_batch(journal);
    ARRAY_PUSH(&journal->batch,
               (struct journal_entry){
                   .at_ns = at_ns, .lane = lane, .offset = (uint32_t)journal->payloads.count});
    ARRAY_RESERVE(&journal->payloads, 1 + JOURNAL_MAX_PAYLOAD);
    return journal->payloads.items + journal->payloads.count + 1;
}

static inline void journal_end(struct journal *journal, const uint8_t *end)
{
    uint8_t *size = journal->payloads.items + journal->payloads.count;
    *size = (uint8_t)(end - size - 1);
    journal->payloads.count += 1U + *size;
}

// For a payload: a number from 0, or UNKNOWN, which takes one byte.
ALWAYS_INLINE uint8_t *journal_put_amount(uint8_t *at, int64_t amount)
{
    return varint_put(at, (uint64_t)amount + 1); // UNKNOWN is 0.
}

ALWAYS_INLINE int64_t journal_get_amount(const uint8_t **at)
{
    return (int64_t)(varint_get(at) - 1);
}

// Completes `blocks`. Fails if any write did.
MUST_CHECK struct error *journal_close(struct journal *journal);
void journal_deinit(struct journal *journal);

struct journal_record {
    const struct journal_block *block;
    int64_t at_ns;
    const uint8_t *payload; // Valid until the next record is read.
};

// Merges blocks of any journals. Several readers may run at once.
struct journal_reader {
    const struct journal_block *waiting, *end;
    ARRAY(struct journal_cursor *) open; // A heap, earliest first.
    int64_t since_ns; // Set it to skip earlier records. Every block must have one that is not.
    bool started;
    struct error *error;
};

// Sorts and borrows `blocks`.
void journal_reader_init(struct journal_reader *reader, block_list *blocks);

// Records of equal time come in no set order.
bool journal_read(struct journal_reader *reader, struct journal_record *record_out);

// Frees the reader, and returns the error that ended it early, if any.
MUST_CHECK struct error *journal_reader_finish(struct journal_reader *reader);
