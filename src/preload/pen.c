#include "preload/pen.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAP_NS = 1000000,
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

static bool sonde_listens(struct shared_notes *shared)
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

static void nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){0, NAP_NS}, NULL);
}

static unsigned wait_for_block(struct pen *pen)
{
    struct shared_notes *shared = pen->shared;
    uint64_t progress = shared->freed_blocks + 1;
    for (int naps = 0; progress != pen->stalled_at && sonde_listens(shared); naps++) {
        unsigned number = take_one(shared->block_taken, BLOCK_COUNT);
        if (number)
            return number;
        nap();
        if (shared->freed_blocks + 1 != progress)
            naps = 0;
        else if (naps == MAX_NAPS)
            pen->stalled_at = progress;
        progress = shared->freed_blocks + 1;
    }
    return 0;
}

// Streams come free when sonde sees that processes have ended. But they may all be in use, so a pen
// waits for one only briefly, and only once.
static bool open_stream(struct pen *pen)
{
    struct shared_notes *shared = pen->shared;
    unsigned number = 0;
    while (sonde_listens(shared) && !(number = take_one(shared->stream_taken, STREAM_COUNT)) &&
           pen->stream_naps < MAX_STREAM_NAPS) {
        pen->stream_naps++;
        nap();
    }
    if (!number)
        return false;
    for (unsigned used = shared->streams_used; used < number;)
        atomic_compare_exchange_weak(&shared->streams_used, &used, number);
    pen->stream = &shared->streams[number - 1];
    pen->stream->pid = pen->pid;
    pen->stream->image = pen->image;
    return true;
}

bool pen_turn_page(struct pen *pen)
{
    KEEP_ERRNO;
    if (!pen->stream && !open_stream(pen))
        return false;
    unsigned number = wait_for_block(pen);
    if (!number)
        return false;
    *(pen->block ? &pen->block->next : &pen->stream->first_block) = number;
    pen->block = &pen->shared->blocks[number - 1];
    pen->used = 0;
    pen->room = BLOCK_NOTES;
    return true;
}

bool pen_send(struct pen *pen, struct note note, const void *bytes)
{
    unsigned count = 1 + (unsigned)notes_for(note.size);
    if (count > BLOCK_NOTES || !pen_reserve(pen, count))
        return false;
    note.stamp = pen_stamp(pen);
    pen->block->notes[pen->used] = note;
    if (note.size)
        memcpy(&pen->block->notes[pen->used + 1], bytes, note.size);
    pen->used += count;
    atomic_store_explicit(&pen->block->used, pen->used, memory_order_release);
    return true;
}
