#include "input/encoding.h"

#include "input/cursor.h"

enum {
    REPLACEMENT = 0xfffd,
    LONGEST_BYTES = 4, // Of a character, in either encoding.
};

struct utf16_stream {
    struct stream stream;
    bool big_endian;
    struct text made;
    size_t given;
};

static uint32_t take_unit(const struct utf16_stream *utf16, struct cursor *in)
{
    uint16_t unit = cursor_u16(in);
    return utf16->big_endian ? __builtin_bswap16(unit) : unit;
}

static uint32_t take_character(const struct utf16_stream *utf16, struct cursor *in)
{
    uint32_t first = take_unit(utf16, in);
    if (in->failed || first >> 11 != 0xd800 >> 11)
        return in->failed ? REPLACEMENT : first;
    struct cursor ahead = *in;
    uint32_t second = take_unit(utf16, &ahead);
    if (first >= 0xdc00 || second >> 10 != 0xdc00 >> 10)
        return REPLACEMENT;
    *in = ahead;
    return 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
}

static void add_utf8(struct text *text, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    text_add_char(text, (char)(leads[more] | character >> 6 * more));
    while (more--)
        text_add_char(text, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

static struct error *utf16_fill(struct stream *stream, char *into, size_t size, size_t *got_out)
{
    struct utf16_stream *utf16 = (struct utf16_stream *)stream;
    if (utf16->given == utf16->made.count) {
        struct slice bytes;
        TRY(stream_peek(stream->inner, LONGEST_BYTES, &bytes));
        text_clear(&utf16->made);
        utf16->given = 0;
        struct cursor in = cursor_of(bytes);
        while (in.rest.size >= (bytes.size < LONGEST_BYTES ? 1 : LONGEST_BYTES))
            add_utf8(&utf16->made, take_character(utf16, &in));
        if (in.failed)
            stream_damaged(stream, "the UTF-16 text is cut short", stream->inner->position);
        stream_skip(stream->inner, bytes.size - in.rest.size);
    }
    *got_out = min_size(size, utf16->made.count - utf16->given);
    memcpy(into, text_string(&utf16->made) + utf16->given, *got_out);
    utf16->given += *got_out;
    return NULL;
}

static void utf16_deinit(struct stream *stream)
{
    text_deinit(&((struct utf16_stream *)stream)->made);
}

struct error *decode_text(struct stream **stream)
{
    struct slice head;
    TRY(stream_peek(*stream, 3, &head));
    bool big_endian = slice_starts_with(head, "\xfe\xff");
    if (slice_starts_with(head, "\xef\xbb\xbf")) {
        stream_skip(*stream, 3);
    } else if (big_endian || slice_starts_with(head, "\xff\xfe")) {
        stream_skip(*stream, 2);
        struct utf16_stream *utf16 = xmalloc(sizeof *utf16);
        *utf16 = (struct utf16_stream){{utf16_fill, utf16_deinit, *stream}, big_endian};
        *stream = &utf16->stream;
    }
    return NULL;
}
