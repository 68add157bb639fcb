// wire.h: rows of the model as messages between ranks, all of which run the same program.
//
// One function describes a row for both directions: each `wire_` call writes what its pointer
// points to, or fills it in. Atoms and stacks have other numbers in each process, so they are
// spelled out at their first use in a message. Nothing here checks bounds, so it is not for reading
// input.
#pragma once

#include "base/map.h"
#include "model/stacks.h"

struct sent_id {
    uint32_t key;
};

// A zeroed wire writes a new message.
struct wire {
    struct text message;
    const uint8_t *next;                       // Not NULL while reading.
    MAP(struct sent_id) atoms, frames, stacks; // In the order of their first use.
};

// Starts to read `wire->message`, forgetting any earlier one.
void wire_rewind(struct wire *wire);
void wire_deinit(struct wire *wire);

uint64_t wire_number(struct wire *wire, uint64_t number);
void wire_atom(struct wire *wire, atom *name);
void wire_stack(struct wire *wire, stack_id *stack);

// The bytes of a whole row. Its atoms and stacks must follow, one by one.
void wire_bytes(struct wire *wire, void *row, size_t size);
#define WIRE_ROW(wire, row) wire_bytes(wire, row, sizeof *(row))

#define WIRE_ATOMS(wire, ...)                                 \
    do {                                                      \
        atom *const wired_atoms[] = {__VA_ARGS__};            \
        for (size_t i_ = 0; i_ < COUNT_OF(wired_atoms); i_++) \
            wire_atom(wire, wired_atoms[i_]);                 \
    } while (0)

// The body runs for each row of `array`, or for each that the message has: `row` then points to a
// zeroed one, for the body to fill in and keep.
#define WIRE_EACH(wire, row, array)                                                              \
    for (size_t row##_at = 0, row##_count = wire_number(wire, (array)->count);                   \
         row##_at < row##_count; row##_at++)                                                     \
        for (typeof(*(array)->items) row##_read = {0}, *(row) = (wire)->next                     \
                                                                    ? &row##_read                \
                                                                    : &(array)->items[row##_at]; \
             (row); (row) = NULL)
