// chunks.h: hands a stream to several threads in pieces that hold whole records.
//
// Each thread loops over `chunks_next`. One at a time reads (and so decompresses) while the rest
// parse. Work that depends on order goes between `chunks_enter` and `chunks_leave`, which admit
// the chunks one by one in stream order; a reader uses them for every chunk or for none.
#pragma once

#include "input/stream.h"

#include <pthread.h>

enum {
    CHUNK_BYTES = 192 << 10, // Small enough to be parsed from the cache it was inflated into.
    CHUNK_PADDING = 64,      // Zeros after a chunk's last byte, for code that reads ahead.
    TURN_SIGNALS = 64,
};

// How many leading bytes of `bytes` are whole records. `bytes` starts at a record.
typedef size_t chunk_splitter(struct slice bytes);

size_t split_lines(struct slice bytes);

struct chunk;

struct chunks {
    struct stream *stream;
    chunk_splitter *split;
    // Fills the chunk, or leaves it empty at the end. Replace it where a splitter will not do.
    struct error *(*read)(struct chunks *chunks, struct chunk *chunk);

    pthread_mutex_t reading;
    struct text carry; // The start of a record that the last chunk could not hold.
    uint64_t given;

    pthread_mutex_t ordering;
    pthread_cond_t turn_came[TURN_SIGNALS]; // By chunk, so that only the next thread is woken.
    uint64_t turn;
    struct error *error;
    atomic_bool stopped;
};

// A zeroed chunk is ready for `chunks_next`, which reuses its memory.
struct chunk {
    struct text text;
    uint64_t index;
    uint64_t offset;   // In the stream.
    bool unterminated; // The stream ended inside this record, and a newline was added.
};

void chunks_init(struct chunks *chunks, struct stream *stream, chunk_splitter *split);

// Returns the error that stopped the reading, if any.
MUST_CHECK struct error *chunks_finish(struct chunks *chunks);

// False at the end of the stream, or once reading has failed.
bool chunks_next(struct chunks *chunks, struct chunk *chunk);
void chunk_deinit(struct chunk *chunk);

// For a `read` of one's own: adds more of the stream to a chunk that has no whole record yet.
MUST_CHECK struct error *chunk_extend(struct chunks *chunks, struct chunk *chunk, size_t *got_out);

void chunks_enter(struct chunks *chunks, const struct chunk *chunk);
void chunks_leave(struct chunks *chunks);

// Gives out no more chunks. Those that have been given are not affected.
void chunks_stop(struct chunks *chunks);

// Stops the reading with `error`, unless that is NULL or another came first.
void chunks_fail(struct chunks *chunks, struct error *error);
