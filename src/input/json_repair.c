#include "input/json_repair.h"

#include <ctype.h>

static size_t escape_length(struct slice rest)
{
    if (rest.size >= 2 && rest.data[1] && strchr("\"\\/bfnrt", rest.data[1]))
        return 2;
    if (rest.size < 6 || rest.data[1] != 'u')
        return 0;
    for (size_t i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)rest.data[i]))
            return 0;
    return 6;
}

// Copies one character of a string and returns how many bytes it took.
static size_t repair_character(struct slice rest, struct text *repaired)
{
    unsigned char byte = (unsigned char)rest.data[0];
    size_t length = byte == '\\' ? escape_length(rest) : byte < ' ' ? 0 : utf8_length(rest);
    if (length)
        text_add(repaired, (struct slice){rest.data, length});
    else
        text_printf(repaired, byte < 0x80 ? "\\u%04x" : "\\\\x%02x", byte);
    return length ?: 1;
}

static bool closes_next(struct slice rest)
{
    while (rest.size && isspace((unsigned char)rest.data[0]))
        rest = slice_from(rest, 1);
    return slice_starts_with(rest, "}") || slice_starts_with(rest, "]");
}

bool json_repair(struct slice json, struct text *repaired)
{
    text_clear(repaired);
    bool in_string = false;
    for (struct slice rest = json; rest.size;) {
        char c = rest.data[0];
        if (in_string && c != '"') {
            rest = slice_from(rest, repair_character(rest, repaired));
            continue;
        }
        rest = slice_from(rest, 1);
        in_string ^= c == '"';
        if (c != ',' || !closes_next(rest))
            text_add_char(repaired, c);
    }
    return repaired->count != json.size || memcmp(text_string(repaired), json.data, json.size) != 0;
}
