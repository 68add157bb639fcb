#include "model/ranks/wire.h"

#include "base/varint.h"

void wire_rewind(struct wire *wire)
{
    wire->next = (const uint8_t *)text_string(&wire->message);
    wire->atoms.count = wire->frames.count = wire->stacks.count = 0;
}

void wire_deinit(struct wire *wire)
{
    text_deinit(&wire->message);
    map_deinit(&wire->atoms);
    map_deinit(&wire->frames);
    map_deinit(&wire->stacks);
}

uint64_t wire_number(struct wire *wire, uint64_t number)
{
    if (wire->next)
        return varint_get(&wire->next);
    ARRAY_RESERVE(&wire->message, VARINT_MAX_BYTES);
    uint8_t *start = (uint8_t *)wire->message.items;
    wire->message.count = (size_t)(varint_put(start + wire->message.count, number) - start);
    return number;
}

// Most words are small, or UNKNOWN.
void wire_bytes(struct wire *wire, void *row, size_t size)
{
    for (char *at = row; size;) {
        uint64_t word = 0;
        size_t part = min_size(size, sizeof word);
        memcpy(&word, at, part);
        word = wire_number(wire, word + 1) - 1;
        memcpy(at, &word, part);
        at += part;
        size -= part;
    }
}

// Carries the number of `*id` in this message. True if it is new, so its definition must follow.
// The reader's `ids` is a plain list, whose new row the caller fills in.
static bool wire_id(struct wire *wire, typeof(wire->atoms) *ids, uint32_t *id)
{
    bool added = false;
    size_t number = 0;
    if (!wire->next && *id) {
        const struct sent_id *sent = MAP_PUT(ids, id, &added);
        number = (size_t)(sent - ids->items) + 1;
    }
    number = wire_number(wire, number);
    if (!wire->next)
        return added;
    *id = number && number <= ids->count ? ids->items[number - 1].key : 0;
    return number > ids->count;
}

void wire_atom(struct wire *wire, atom *name)
{
    if (!wire_id(wire, &wire->atoms, name))
        return;
    size_t size = wire_number(wire, atom_slice(*name).size);
    if (!wire->next) {
        text_add(&wire->message, atom_slice(*name));
        return;
    }
    *name = atom_of((struct slice){(const char *)wire->next, size});
    wire->next += size;
    ARRAY_PUSH(&wire->atoms, (struct sent_id){*name});
}

static void wire_frame(struct wire *wire, frame_id *id)
{
    if (!wire_id(wire, &wire->frames, id))
        return;
    struct frame frame = wire->next ? (struct frame){0} : *frame_get(*id);
    WIRE_ROW(wire, &frame);
    WIRE_ATOMS(wire, &frame.function, &frame.file, &frame.module);
    if (wire->next)
        ARRAY_PUSH(&wire->frames, (struct sent_id){ *id = frame_of(&frame)});
}

// The longest part that has been sent, and then the frames that lead on from it.
void wire_stack(struct wire *wire, stack_id *stack)
{
    SCOPED(array_deinit) ARRAY(stack_id) unsent = {0};
    stack_id part = wire->next ? 0 : *stack;
    for (; part && !MAP_FIND(&wire->stacks, &part); part = stack_caller(part))
        ARRAY_PUSH(&unsent, part);
    wire_id(wire, &wire->stacks, &part);
    for (size_t left = wire_number(wire, unsent.count); left; left--) {
        frame_id frame = unsent.count ? stack_leaf(unsent.items[left - 1]) : 0;
        wire_frame(wire, &frame);
        part = stack_push(part, frame);
        if (wire->next)
            ARRAY_PUSH(&wire->stacks, (struct sent_id){part});
        else
            (void)MAP_GET(&wire->stacks, &part);
    }
    *stack = part;
}
