// python_frames.h: reads a thread's frames out of CPython 3.10 to 3.14, by the layout of each
// version's structures. It needs no GIL and allocates nothing. It is built into both the preloaded
// library, which reads its own process, and sonde, which reads another.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_PYTHON_FRAMES = 1024,
    MAX_PYTHON_TEXT_BYTES = 1024, // Of a name or a path.
};

// Byte offsets, in 64-bit builds with the GIL.
struct python_layout {
    int minor;
    int top_frame; // In the thread state; in 3.11 and 3.12, of a structure on the C stack.
    int previous, code, instruction, owner; // In a frame.
    int file, name, line_table, first_line; // In a code object.
    int bytecode, first_traceable;          // Likewise, from 3.11.
    int ascii_text, other_text;             // In a compact string.
};

struct python {
    const struct python_layout *layout; // NULL for a version or a build that is not known.
    uint64_t code_type;                 // The address of PyCode_Type.
    // Copies the interpreter's memory, or fails. If it is NULL, the memory is read in place, which
    // is safe only where the interpreter itself has called out.
    bool (*read)(void *context, uint64_t address, size_t size, void *into);
    void *context;
};

// Gives the address of a symbol in the interpreter, or 0.
typedef uint64_t python_lookup(void *context, const char *symbol);

// False if the symbols are no CPython's. `read` and `context` must be set.
bool python_identify(struct python *python, python_lookup *lookup);

struct python_frame {
    uint64_t code;
    uint64_t identity; // Tells the code from an earlier one at its address.
    int32_t offset;    // Of the running instruction.
    bool entry;        // C code called it. Its callees up to the next such share its native frame.
};

// Fills `frames`, innermost first, with at most MAX_PYTHON_FRAMES.
size_t python_walk(const struct python *python, uint64_t thread_state, struct python_frame *frames);

// A frame as it is sent to sonde. Only `python_place_size` bytes of it count.
struct python_place {
    int32_t line;
    uint8_t entry;
    uint8_t zero;
    uint16_t name_size, file_size;
    char text[2 * MAX_PYTHON_TEXT_BYTES]; // The name and then the file, in UTF-8.
};

static inline size_t python_place_size(const struct python_place *place)
{
    return offsetof(struct python_place, text) + place->name_size + place->file_size;
}

void python_describe(const struct python *python, const struct python_frame *frame,
                     struct python_place *place_out);
