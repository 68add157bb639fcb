#include "preload/origins.h"

#include "preload/interpreter.h"

HOT uint64_t hash_frame(const struct python_frame *frame)
{
    return mix_hash(frame->identity,
                    frame->code << 16 ^ (uint64_t)(uint32_t)frame->offset << 1 ^ frame->entry);
}

static bool send_native(struct origins *origins, struct pen *pen)
{
    const uint64_t *returns = origins->native.returns;
    size_t depth = origins->native.depth, kept = 0;
    while (kept < depth && kept < origins->sent_native_depth &&
           origins->sent_native[kept] == returns[depth - 1 - kept])
        kept++;
    if (!pen_send(pen,
                  (struct note){
                      .kind = NOTE_NATIVE, .slot = kept, .size = (depth - kept) * sizeof *returns},
                  returns))
        return false;
    for (; kept < depth; kept++)
        origins->sent_native[kept] = returns[depth - 1 - kept];
    origins->sent_native_depth = depth;
    return true;
}

static bool send_python(struct origins *origins, struct pen *pen)
{
    const struct python_frame *frames = origins->python;
    size_t depth = origins->python_depth, kept = 0;
    while (kept < depth && kept < origins->sent_python_depth &&
           origins->sent_python[kept] == hash_frame(&frames[depth - 1 - kept]))
        kept++;
    if (kept < origins->sent_python_depth &&
        !pen_send(pen, (struct note){.kind = NOTE_PYTHON, .slot = kept}, NULL))
        return false;
    // The buffer is free by now, and the thread's own stack may be small.
    struct python_place *place = (struct python_place *)origins->native.buffer;
    for (origins->sent_python_depth = kept; kept < depth; origins->sent_python_depth = ++kept) {
        python_describe(&interpreter, &frames[depth - 1 - kept], place);
        if (!pen_send(
                pen,
                (struct note){.kind = NOTE_PYTHON, .slot = kept, .size = python_place_size(place)},
                place))
            return false;
        origins->sent_python[kept] = hash_frame(&frames[depth - 1 - kept]);
    }
    return true;
}

// Of a pair of slots, a full one's victim is left to a bit of the clock.
static __attribute__((noinline)) int define(struct origins *origins, struct pen *pen,
                                            enum allocator allocator, uint64_t hash, unsigned slot)
{
    if (origins->hashes[slot])
        slot ^= origins->hashes[slot ^ 1] ? mix_hash(0, pen->last_stamp) & 1 : 1;
    struct origin_note origin = {(uint8_t)allocator, origins->native.depth == MAX_NATIVE_FRAMES};
    if (!send_native(origins, pen) || !send_python(origins, pen) ||
        !pen_send(pen, (struct note){0, hash, NOTE_ORIGIN, slot, sizeof origin}, &origin))
        return -1;
    origins->hashes[slot] = hash;
    return (int)slot;
}

int origins_find(struct origins *origins, struct unwinder *unwinder, struct pen *pen,
                 enum allocator allocator, const uint64_t *frame, uint64_t epoch)
{
    origins->native.hash = mix_hash(epoch * ALLOCATOR_COUNT + allocator, UINT64_C(1) << 63);
    unwind(unwinder, pen, frame, &origins->native);
    uint64_t hash = origins->native.hash;
    if (interpreter.layout) {
        origins->python_depth =
            python_walk(&interpreter, interpreter_thread_state(), origins->python);
        for (size_t i = 0; i < origins->python_depth; i++)
            hash = mix_hash(hash, hash_frame(&origins->python[i]));
    }
    hash |= 1; // An empty slot holds 0.
    unsigned slot = (unsigned)(hash >> (64 - ORIGIN_SLOT_BITS));
    if (origins->hashes[slot] == hash)
        return (int)slot;
    if (origins->hashes[slot ^ 1] == hash)
        return (int)slot ^ 1;
    return define(origins, pen, allocator, hash, slot);
}
