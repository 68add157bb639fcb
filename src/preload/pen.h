// pen.h: the writing end of one stream of notes. It serves one thread at a time.
// It keeps its own place, so nothing in the shared memory can make it write elsewhere.
#pragma once

#include "preload/library.h"
#include "preload/notes.h"

struct pen {
    struct shared_notes *shared;
    struct note_stream *stream; // NULL until the first note.
    struct note_block *block;
    unsigned used, room; // Notes in the block.
    uint64_t last_stamp;
    uint64_t stalled_at; // 1 + `freed_blocks` when it last gave up waiting.
    int stream_naps;
    int32_t pid;
    uint32_t image;
    bool cycle_stamps;
};

// Moves on to an empty block. If there is none it waits for sonde, but not for one that is dead or
// has freed none for some seconds.
bool pen_turn_page(struct pen *pen);

// Makes room for `count` notes. What cannot be written, the caller counts as lost.
HOT bool pen_reserve(struct pen *pen, unsigned count)
{
    return pen->used + count <= pen->room || pen_turn_page(pen);
}

// Later than the pen's last.
HOT uint64_t pen_stamp(struct pen *pen)
{
    uint64_t now = read_stamp_clock(pen->cycle_stamps);
    return pen->last_stamp = now > pen->last_stamp ? now : pen->last_stamp + 1;
}

// Into reserved room.
HOT void pen_put(struct pen *pen, struct note note)
{
    // sonde was the last to use these lines, and the next atomic operation would wait for them.
    __builtin_prefetch((char *)&pen->block->notes[pen->used] + 256, true);
    pen->block->notes[pen->used++] = note;
    atomic_store_explicit(&pen->block->used, pen->used, memory_order_release);
}

// Stamps and writes a note, with its `size` bytes.
bool pen_send(struct pen *pen, struct note note, const void *bytes);
