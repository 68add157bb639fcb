#include "input/cursor.h"

struct slice cursor_padded_text(struct cursor *cursor, uint64_t size)
{
    struct slice text = cursor_bytes(cursor, size);
    text.size = text.size ? strnlen(text.data, text.size) : 0;
    return text;
}
