#include "runtimes/v8/compiled_async.h"

#include <ctype.h>

enum {
    MAX_HEADER_UNITS = 400,
};

// The header is read backwards. Each of these takes from the end of `*text`.
static bool take_ending(struct slice *text, const char *ending)
{
    *text = slice_trim(*text);
    bool ends = slice_ends_with(*text, ending);
    text->size -= ends ? strlen(ending) : 0;
    return ends;
}

static struct slice take_name(struct slice *text)
{
    struct slice whole = *text = slice_trim(*text);
    for (; text->size; text->size--) {
        unsigned char letter = (unsigned char)text->data[text->size - 1];
        if (!isalnum(letter) && letter != '_' && letter != '$' && letter < 0x80)
            break;
    }
    return slice_from(whole, text->size);
}

static bool take_parameters(struct slice *text)
{
    int depth = take_ending(text, ")");
    bool has_any = depth;
    while (depth && text->size) {
        char letter = text->data[--text->size];
        depth += (letter == ')') - (letter == '(');
    }
    return has_any && !depth;
}

// Takes what follows the last `mark`, and the mark.
static bool take_from_last(struct slice *text, const char *mark)
{
    struct slice rest = slice_after_last(*text, mark);
    if (!rest.data || memchr(rest.data, '{', rest.size) || memchr(rest.data, ';', rest.size))
        return false;
    text->size -= rest.size + strlen(mark);
    return true;
}

// The name of the function whose whole body is a call of TypeScript's or esbuild's helper, or 0.
static atom name_before(struct slice text)
{
    if (!take_from_last(&text, "__awaiter") && !take_from_last(&text, "__async"))
        return 0;
    bool is_arrow = take_from_last(&text, "=>");
    if (!is_arrow && !(take_from_last(&text, "return") && take_ending(&text, "{")))
        return 0;
    if (!take_parameters(&text))
        return 0;
    struct slice name = take_name(&text);
    bool is_assigned = is_arrow || slice_is(name, "function");
    if (is_assigned && !take_ending(&text, "=") && !take_ending(&text, ":"))
        return 0;
    if (is_assigned)
        name = take_name(&text);
    return name.size ? atom_of(name) : 0;
}

void find_compiled_async(const utf16_text *source, compiled_async_map *found)
{
    SCOPED(text_deinit) struct text header = {0};
    const uint16_t *units = source->items;
    for (size_t at = 1; at + 2 < source->count; at++) {
        if (units[at] != '*' || units[at - 1] != 'n') // As in `function*`.
            continue;
        size_t length = min_size(at, MAX_HEADER_UNITS);
        text_clear(&header);
        utf16_to_utf8(units + at - length, length, &header);
        atom name = name_before(text_slice(&header));
        int32_t parameters = (int32_t)at + 1 + (units[at + 1] == ' ');
        if (name)
            MAP_GET(found, &parameters)->name = name;
    }
}
