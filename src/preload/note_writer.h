// note_writer.h: the writing end of one stream of notes. It serves one thread at a time.
// It keeps its own place, so nothing in the shared memory can make it write elsewhere.
#pragma once

#include "preload/library.h"
#include "record/shared/notes.h"

struct note_writer {
    struct shared_notes *shared;
    struct note_stream *stream; // NULL until the first note.
    struct note_block *block;
    unsigned used, room; // Notes in the block.
    uint64_t last_stamp;
    uint64_t stalled_at;  // 1 + `freed_blocks` when it last gave up waiting.
    bool is_done_waiting; // For a stream.
    int32_t pid;
    uint64_t started;
    uint32_t image;
    bool cycle_stamps;
};

// False once sonde has ended the recording, or has died.
bool sonde_listens(struct shared_notes *shared);

// Moves on to an empty block. If there is none it waits for sonde, but not for one that is dead or
// has freed none for some seconds.
bool note_writer_next_block(struct note_writer *writer);

// Makes room for `count` notes. What cannot be written, the caller counts as lost.
HOT bool note_writer_reserve(struct note_writer *writer, unsigned count)
{
    return writer->used + count <= writer->room || note_writer_next_block(writer);
}

// Later than the writer's last.
HOT uint64_t note_writer_stamp(struct note_writer *writer)
{
    uint64_t now = read_stamp_clock(writer->cycle_stamps);
    return writer->last_stamp = now > writer->last_stamp ? now : writer->last_stamp + 1;
}

// Into reserved room.
HOT void note_writer_put(struct note_writer *writer, struct note note)
{
    // sonde was the last to use these lines, and the next atomic operation would wait for them.
    __builtin_prefetch((char *)&writer->block->notes[writer->used] + 256, true);
    writer->block->notes[writer->used++] = note;
    atomic_store_explicit(&writer->block->used, writer->used, memory_order_release);
}

// Stamps and writes a note, with its `size` bytes.
bool note_writer_send(struct note_writer *writer, struct note note, const void *bytes);
