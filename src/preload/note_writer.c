#include "preload/note_writer.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_STREAM_NAPS = 200,
    MAX_NAPS = 3000, // Counted, not timed, since job control may stop sonde and the program both.
};

// Numbered from 1. Low ones are preferred, so that few pages are ever touched.
static unsigned take_one(atomic_bool *taken, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!atomic_load_explicit(&taken[i], memory_order_relaxed) &&
            !atomic_exchange(&taken[i], true))
            return i + 1;
    return 0;
}

bool sonde_listens(struct shared_notes *shared)
{
    if (!shared->recording)
        return false;
    int state = pthread_mutex_trylock(&shared->alive);
    if (state == EBUSY)
        return true;
    shared->recording = false;
    if (state == 0 || state == EOWNERDEAD)
        pthread_mutex_unlock(&shared->alive);
    return false;
}

static unsigned wait_for_block(struct note_writer *writer)
{
    struct shared_notes *shared = writer->shared;
    uint64_t progress = shared->freed_blocks + 1;
    for (int naps = 0; progress != writer->stalled_at && sonde_listens(shared); naps++) {
        unsigned number = take_one(shared->block_taken, BLOCK_COUNT);
        if (number)
            return number;
        nap();
        if (shared->freed_blocks + 1 != progress)
            naps = 0;
        else if (naps == MAX_NAPS)
            writer->stalled_at = progress;
        progress = shared->freed_blocks + 1;
    }
    return 0;
}

// Streams come free when sonde sees that their writers have ended. But they may all be in use, so a
// writer waits only once, and only briefly unless sonde is behind.
static unsigned wait_for_stream(struct note_writer *writer)
{
    struct shared_notes *shared = writer->shared;
    unsigned drains = shared->drains;
    for (int naps = 0; sonde_listens(shared); naps++) {
        unsigned number = take_one(shared->stream_taken, STREAM_COUNT);
        if (number || writer->is_done_waiting)
            return number;
        nap();
        bool has_caught_up = shared->drains - drains >= 2; // The first may have begun earlier.
        writer->is_done_waiting = naps >= (has_caught_up ? MAX_STREAM_NAPS : MAX_NAPS);
    }
    return 0;
}

static bool open_stream(struct note_writer *writer)
{
    struct shared_notes *shared = writer->shared;
    unsigned number = wait_for_stream(writer);
    if (!number)
        return false;
    for (unsigned used = shared->streams_used; used < number;)
        atomic_compare_exchange_weak(&shared->streams_used, &used, number);
    writer->stream = &shared->streams[number - 1];
    writer->stream->pid = writer->pid;
    writer->stream->started = writer->started;
    writer->stream->image = writer->image;
    return true;
}

bool note_writer_next_block(struct note_writer *writer)
{
    KEEP_ERRNO;
    if (!writer->stream && !open_stream(writer))
        return false;
    unsigned number = wait_for_block(writer);
    if (!number)
        return false;
    *(writer->block ? &writer->block->next : &writer->stream->first_block) = number;
    writer->block = &writer->shared->blocks[number - 1];
    writer->used = 0;
    writer->room = BLOCK_NOTES;
    return true;
}

bool note_writer_send(struct note_writer *writer, struct note note, const void *bytes)
{
    unsigned count = 1 + (unsigned)notes_for(note.size);
    if (count > BLOCK_NOTES || !note_writer_reserve(writer, count))
        return false;
    note.stamp = note_writer_stamp(writer);
    writer->block->notes[writer->used] = note;
    if (note.size)
        memcpy(&writer->block->notes[writer->used + 1], bytes, note.size);
    writer->used += count;
    atomic_store_explicit(&writer->block->used, writer->used, memory_order_release);
    return true;
}
