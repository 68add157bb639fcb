// memray.h: the state of reading one memray capture. Private to this folder.
//
// A function that decodes a record first reads all of it, and does nothing more if the cursor has
// failed: it is then called again with more bytes. It returns why the record is wrong, or NULL.
#pragma once

#include "formats/format.h"
#include "formats/memray/header.h"
#include "formats/memray/stacks.h"
#include "model/heap/events.h"

#define UNKNOWN_RECORD "a record is of no known type"
#define UNDEFINED_FRAME "a frame is used but not defined"

enum {
    CACHED_POINTERS = 15,
    BATCH_EVENTS = 256,
    SHORT_RECORD_BYTES = 128, // Only a record with text in it can be longer.
};

struct code_object {
    uint64_t key;
    atom function, file, line_table;
    int64_t first_line;
};

struct indexed_frame {
    uint64_t key;
    frame_id frame;
    bool entry;
};

struct memray_thread {
    uint64_t key;
    uint32_t top; // Its Python node, while another thread is current.
    atom name;
};

struct pushed_frame {
    struct push_key {
        uint32_t parent, entry;
        uint64_t code; // Or a frame's index.
        int64_t offset;
    } key;
};

struct memray {
    struct source *source;
    struct memray_header header;
    struct heap_sink *heap; // NULL if allocations are not wanted.
    bool ended;
    int64_t now_ns, last_ns;

    // Most numbers are stored as the change from the one before.
    struct {
        uint64_t pointer, native, return_address, first_line, frame, line;
    } last;
    uint64_t pointers[CACHED_POINTERS + 1]; // A ring, whose newest is at `newest`.
    unsigned newest;

    MAP(struct code_object) codes;
    MAP(struct indexed_frame) frames;
    MAP(struct pushed_frame) pushed; // Row n is Python node n + 1.
    MAP(struct memray_thread) threads;
    uint64_t thread;
    uint32_t top;
    atom image; // Whose segments follow.
    uint64_t image_bias;
    struct memray_stacks stacks;

    struct heap_event batch[BATCH_EVENTS];
    size_t batched;
};

ALWAYS_INLINE uint64_t memray_change(struct cursor *in)
{
    uint64_t zigzag = cursor_varint(in);
    return zigzag >> 1 ^ -(zigzag & 1);
}

// definitions.c: the records that every layout has, by their type.
const char *memray_definition(struct memray *memray, unsigned type, struct cursor *in);
// A frame of a code object, or 0 if that is not defined.
frame_id memray_code_frame(const struct memray *memray, uint64_t code, int64_t offset);
// Reads a frame's function and file, before version 12.
struct frame memray_frame_names(struct cursor *in);
// A reading of RSS, `ms` after the start.
const char *memray_memory(struct memray *memray, uint64_t ms, uint64_t rss_bytes);
// Fails unless the nodes and the generation exist.
const char *memray_find_stack(struct memray *memray, uint64_t thread, uint64_t python,
                              uint64_t native, uint64_t generation, stack_id *stack_out);

// events.c and totals.c: one record of any type.
const char *memray_event(struct memray *memray, struct cursor *in);
const char *memray_old_event(struct memray *memray, struct cursor *in);
const char *memray_total(struct memray *memray, struct cursor *in);
void memray_flush(struct memray *memray);
