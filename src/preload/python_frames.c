#include "preload/python_frames.h"

#include "preload/library.h"

#include <string.h>

enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16, // Of a string, or of bytes.
    STRING_HASH = 24,
    STRING_STATE = 32,
    BYTES_DATA = 32,
    FRAME_IS_ENTRY = 68, // In 3.11.
    FRAME_BYTES = 80,    // All that is read of one, from 3.11.
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C = 3, // And above. From 3.12, such a frame marks an entry.
    HEAD_BYTES = 200,
    MAX_TABLE_BYTES = 64 << 20,
};

static const struct python_layout layouts[] = {
    {10, 24, 24, 32, 96, 0, 104, 112, 120, 40, 0, 0, 48, 72},
    {11, 56, 48, 32, 56, 69, 112, 120, 136, 72, 184, 168, 48, 72},
    {12, 56, 8, 0, 56, 70, 112, 120, 136, 68, 192, 176, 40, 56},
    {13, 72, 8, 0, 56, 70, 112, 120, 136, 68, 200, 184, 40, 56},
    {14, 72, 8, 0, 56, 74, 112, 120, 136, 68, 208, 192, 40, 56},
};

// The bytes at `address`, in place or in `room`; or NULL.
HOT const char *fetch(const struct python *python, uint64_t address, size_t size, void *room)
{
    if (!python->read)
        return pointer_to(address);
    return address && python->read(python->context, address, size, room) ? room : NULL;
}

HOT uint64_t word_in(const char *bytes, int offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

HOT int32_t int_in(const char *bytes, int offset)
{
    int32_t number;
    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

HOT uint64_t word_at(const struct python *python, uint64_t object, int offset)
{
    uint64_t room;
    const char *bytes =
        object ? fetch(python, object + (uint64_t)offset, sizeof room, &room) : NULL;
    return bytes ? word_in(bytes, 0) : 0;
}

bool python_identify(struct python *python, python_lookup *lookup)
{
    void *context = python->context;
    python->code_type = lookup(context, "PyCode_Type");
    if (!python->code_type || !lookup(context, "Py_GetVersion"))
        return false;
    // Py_Version is new in 3.11, and Py_NewRef in 3.10.
    uint64_t version = word_at(python, lookup(context, "Py_Version"), 0) >> 16 & 0xffff;
    version = version ?: lookup(context, "Py_NewRef") ? 0x30a : 0;
    bool usual = !lookup(context, "_Py_DecRefShared") &&   // Free-threaded.
                 !lookup(context, "_Py_NegativeRefcount"); // For debugging.
    python->layout = NULL;
    for (size_t i = 0; usual && i < sizeof layouts / sizeof *layouts; i++)
        if (version == 0x300 + (uint64_t)layouts[i].minor)
            python->layout = &layouts[i];
    return true;
}

// Where reading is cheap, the texts count too, for their addresses get reused with the code's.
HOT uint64_t identity_of(const struct python *python, const char *code)
{
    const struct python_layout *layout = python->layout;
    uint64_t name = word_in(code, layout->name), file = word_in(code, layout->file);
    if (!python->read) {
        name = word_in(pointer_to(name), STRING_HASH); // A name is interned, so it has been hashed.
        uint64_t size = word_in(pointer_to(file), OBJECT_SIZE);
        // The end of an ASCII path. For a short or another one, these bytes lie in its head or
        // text.
        file ^= word_in(pointer_to(file + size), layout->ascii_text - 8) * 0x9e3779b97f4a7c15;
    }
    return name * 31 + file + (word_in(code, layout->line_table) << 20) +
           (uint64_t)int_in(code, layout->first_line);
}

static uint64_t top_frame(const struct python *python, uint64_t thread_state)
{
    int minor = python->layout->minor;
    uint64_t top = word_at(python, thread_state, python->layout->top_frame);
    return minor == 11 ? word_at(python, top, 8) : minor == 12 ? word_at(python, top, 0) : top;
}

size_t python_walk(const struct python *python, uint64_t thread_state, struct python_frame *frames)
{
    const struct python_layout *layout = python->layout;
    size_t frame_bytes = layout->minor == 10 ? (size_t)layout->instruction + 4 : FRAME_BYTES,
           code_bytes =
               (size_t)(layout->bytecode ? layout->first_traceable : layout->line_table) + 8,
           count = 0;
    char frame_room[HEAD_BYTES], code_room[HEAD_BYTES];
    uint64_t address = top_frame(python, thread_state);
    // Steps are counted, since frames that are read while they change may form a loop.
    for (int steps = 0; address && count < MAX_PYTHON_FRAMES && steps < 3 * MAX_PYTHON_FRAMES;
         steps++) {
        const char *frame = fetch(python, address, frame_bytes, frame_room);
        if (!frame)
            break;
        address = word_in(frame, layout->previous);
        if (layout->minor >= 12 && frame[layout->owner] >= OWNED_BY_C) {
            if (count)
                frames[count - 1].entry = true;
            continue;
        }
        uint64_t object = word_in(frame, layout->code) & ~UINT64_C(1);
        const char *code = fetch(python, object, code_bytes, code_room);
        if (!code || word_in(code, OBJECT_TYPE) != python->code_type)
            continue;
        struct python_frame found = {object, identity_of(python, code)};
        if (layout->minor == 10) {
            found.offset = int_in(frame, layout->instruction);
            found.entry = true;
        } else {
            found.offset = (int32_t)(word_in(frame, layout->instruction) - object -
                                     (uint64_t)layout->bytecode);
            found.entry = layout->minor == 11 && frame[FRAME_IS_ENTRY];
            // It is still being set up.
            if (found.offset / 2 < int_in(code, layout->first_traceable) &&
                frame[layout->owner] != OWNED_BY_GENERATOR)
                continue;
        }
        frames[count++] = found;
    }
    return count;
}

// The interpreter's bytes, one at a time. Past their end they are 0.
struct bytes {
    const struct python *python;
    uint64_t address, left;
    const uint8_t *at, *end;
    uint8_t room[256];
};

static bool has_more(const struct bytes *bytes)
{
    return bytes->at != bytes->end || bytes->left;
}

HOT unsigned take_byte(struct bytes *bytes)
{
    if (bytes->at == bytes->end) {
        size_t size = bytes->left < sizeof bytes->room ? bytes->left : sizeof bytes->room;
        const char *more = size ? fetch(bytes->python, bytes->address, size, bytes->room) : NULL;
        bytes->left = more ? bytes->left - size : 0;
        if (!more)
            return 0;
        bytes->address += size;
        bytes->at = (const uint8_t *)more;
        bytes->end = bytes->at + size;
    }
    return *bytes->at++;
}

static uint32_t take_varint(struct bytes *bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
        byte = take_byte(bytes);
        value |= (byte & 0x3f) << shift;
    }
    return value;
}

// The table of 3.10: pairs of a width and a step.
static int64_t line_in_pairs(struct bytes *table, int64_t line, int64_t index)
{
    for (int64_t position = 0; has_more(table) && position <= 2 * index;) {
        position += take_byte(table);
        int64_t step = (int64_t)(take_byte(table) ^ 0x80) - 0x80;
        line += step == -128 ? 0 : step;
    }
    return line;
}

// The table of 3.11 and later, which has columns too.
static int64_t line_in_locations(struct bytes *table, int64_t line, int64_t offset)
{
    for (int64_t position = 0; has_more(table) && position <= offset / 2;) {
        unsigned head = take_byte(table), kind = head >> 3 & 15;
        position += (head & 7) + 1;
        if (kind <= 12)
            take_byte(table);
        if (kind >= 10 && kind <= 12) {
            line += kind - 10;
            take_byte(table);
        } else if (kind == 13 || kind == 14) {
            uint32_t step = take_varint(table);
            line += step & 1 ? -(int64_t)(step >> 1) : step >> 1;
            for (int i = 0; kind == 14 && i < 3; i++)
                take_varint(table);
        }
    }
    return line;
}

static size_t put_utf8(char *to, uint32_t point)
{
    // A path's bytes that are not UTF-8 are kept as surrogates.
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        *to = (char)point;
        return 1;
    }
    size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        to[i] = (char)(0x80 | (point & 0x3f));
    *to = (char)(0xff00U >> size | point);
    return size;
}

static uint16_t copy_text(const struct python *python, uint64_t string, char *to)
{
    uint64_t state = word_at(python, string, STRING_STATE), width = state >> 2 & 7;
    bool compact = state >> 5 & 1, ascii = state >> 6 & 1;
    if (!compact || (width != 1 && width != 2 && width != 4))
        return 0;
    int offset = ascii ? python->layout->ascii_text : python->layout->other_text;
    struct bytes text = {python, string + (uint64_t)offset,
                         word_at(python, string, OBJECT_SIZE) * width};
    size_t size = 0;
    while (has_more(&text) && size + 4 <= MAX_PYTHON_TEXT_BYTES) {
        uint32_t point = 0;
        for (unsigned i = 0; i < width; i++)
            point |= take_byte(&text) << 8 * i;
        size += put_utf8(to + size, point);
    }
    return (uint16_t)size;
}

void python_describe(const struct python *python, const struct python_frame *frame,
                     struct python_place *place_out)
{
    const struct python_layout *layout = python->layout;
    uint64_t object = word_at(python, frame->code, layout->line_table),
             size = word_at(python, object, OBJECT_SIZE);
    struct bytes table = {python, object + BYTES_DATA, size <= MAX_TABLE_BYTES ? size : 0};
    int64_t line = (int32_t)word_at(python, frame->code, layout->first_line);
    line = layout->minor == 10 ? line_in_pairs(&table, line, frame->offset)
                               : line_in_locations(&table, line, frame->offset);
    place_out->line = line > 0 && line <= INT32_MAX ? (int32_t)line : 0;
    place_out->entry = frame->entry;
    place_out->zero = 0;
    place_out->name_size =
        copy_text(python, word_at(python, frame->code, layout->name), place_out->text);
    place_out->file_size = copy_text(python, word_at(python, frame->code, layout->file),
                                     place_out->text + place_out->name_size);
}
