#include "input/chunks.h"

#include <inttypes.h>

size_t split_lines(struct slice bytes)
{
    const char *newline = memrchr(bytes.data, '\n', bytes.size);
    return newline ? (size_t)(newline + 1 - bytes.data) : 0;
}

// A long record doubles the chunk each round, so it is scanned only a few times.
struct error *chunk_extend(struct chunks *chunks, struct chunk *chunk, size_t *got_out)
{
    struct text *text = &chunk->text;
    if (text->count > MAX_RECORD_BYTES)
        return error_new("byte %" PRIu64 ": a record is longer than the limit of %d MiB",
                         chunk->offset, MAX_RECORD_BYTES >> 20);
    size_t wanted = text->count > CHUNK_BYTES ? text->count : CHUNK_BYTES;
    wanted = min_size(wanted, MAX_RECORD_BYTES + 1 - text->count);
    ARRAY_RESERVE(text, wanted + 2 + CHUNK_PADDING);
    TRY(stream_read(chunks->stream, text->items + text->count, wanted, got_out));
    text->count += *got_out;
    return NULL;
}

static struct error *read_chunk(struct chunks *chunks, struct chunk *chunk)
{
    struct text *text = &chunk->text;
    text_clear(text);
    text_add(text, text_slice(&chunks->carry));
    text_clear(&chunks->carry);
    chunk->offset = chunks->stream->position - text->count;
    chunk->unterminated = false;

    for (size_t got = 1, whole = 0; !whole && got;) {
        TRY(chunk_extend(chunks, chunk, &got));
        whole = chunks->split(text_slice(text));
        if (whole) {
            text_add(&chunks->carry, slice_from(text_slice(text), whole));
            text->count = whole;
        } else if (!got && text->count) {
            text_add_char(text, '\n');
            chunk->unterminated = true;
        }
    }
    memset(text->items + text->count, 0, CHUNK_PADDING);
    return NULL;
}

void chunks_init(struct chunks *chunks, struct stream *stream, chunk_splitter *split)
{
    *chunks = (struct chunks){.stream = stream,
                              .split = split,
                              .read = read_chunk,
                              .reading = PTHREAD_MUTEX_INITIALIZER,
                              .ordering = PTHREAD_MUTEX_INITIALIZER,
                              .turn_came = {[0 ... TURN_SIGNALS - 1] = PTHREAD_COND_INITIALIZER}};
}

struct error *chunks_finish(struct chunks *chunks)
{
    text_deinit(&chunks->carry);
    return error_take(&chunks->error);
}

bool chunks_next(struct chunks *chunks, struct chunk *chunk)
{
    pthread_mutex_lock(&chunks->reading);
    if (!chunks->stopped)
        chunks_fail(chunks, chunks->read(chunks, chunk));
    bool found = !chunks->stopped && chunk->text.count;
    if (found)
        chunk->index = chunks->given++;
    pthread_mutex_unlock(&chunks->reading);
    return found;
}

void chunk_deinit(struct chunk *chunk)
{
    text_deinit(&chunk->text);
}

void chunks_enter(struct chunks *chunks, const struct chunk *chunk)
{
    pthread_mutex_lock(&chunks->ordering);
    while (chunks->turn != chunk->index)
        pthread_cond_wait(&chunks->turn_came[chunk->index % TURN_SIGNALS], &chunks->ordering);
    pthread_mutex_unlock(&chunks->ordering);
}

void chunks_leave(struct chunks *chunks)
{
    pthread_mutex_lock(&chunks->ordering);
    chunks->turn++;
    pthread_cond_broadcast(&chunks->turn_came[chunks->turn % TURN_SIGNALS]);
    pthread_mutex_unlock(&chunks->ordering);
}

void chunks_stop(struct chunks *chunks)
{
    chunks->stopped = true;
}

void chunks_fail(struct chunks *chunks, struct error *error)
{
    if (!error)
        return;
    pthread_mutex_lock(&chunks->ordering);
    chunks->error = error_first(chunks->error, error);
    chunks->stopped = true;
    pthread_mutex_unlock(&chunks->ordering);
}
