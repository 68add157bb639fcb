// The symbol tables that come as text: the kernel's, and those that JIT compilers write.
#include "symbols/table.h"

#include <ctype.h>

enum {
    LAST_SYMBOL_BYTES = 4096, // Taken for the size of a kernel symbol that nothing near follows.
    MAX_SYMBOL_BYTES = 1 << 20,
};

// Takes the next line off `*rest` and ends it with a NUL. NULL after the last.
static char *next_line(char **rest)
{
    char *line = strsep(rest, "\n");
    size_t size = line ? strlen(line) : 0;
    if (size && line[size - 1] == '\r')
        line[size - 1] = '\0';
    return line;
}

// Takes a hexadecimal number and the blanks after it.
static bool take_hex(char **text, uint64_t *value_out)
{
    char *start = *text + (strncmp(*text, "0x", 2) == 0 ? 2 : 0), *at = start;
    for (*value_out = 0; isxdigit((unsigned char)*at); at++)
        *value_out = *value_out << 4 | (uint64_t)((*at & 15) + (*at > '9' ? 9 : 0));
    for (*text = at; **text == ' ' || **text == '\t';)
        ++*text;
    return at > start && *text > at;
}

bool table_load_jit_map(struct symbol_table *table, const char *path)
{
    if (!read_regular_file(path, &table->text))
        return false;
    uint64_t start, size;
    for (char *rest = table->text.items, *line; (line = next_line(&rest));)
        if (take_hex(&line, &start) && take_hex(&line, &size) && *line)
            table_add(table, start, start + size, (struct symbol){.name = line});
    ranges_finish(&table->ranges);
    return true;
}

// Ends each range where the next starts. Of several names for one address the last is found.
static void close_ranges(range_list *ranges)
{
    ranges_finish(ranges);
    for (size_t i = 0; i < ranges->count; i++) {
        struct range *range = &ranges->items[i];
        bool near = i + 1 < ranges->count && range[1].start - range->start <= MAX_SYMBOL_BYTES;
        range->end = near ? range[1].start : range->start + LAST_SYMBOL_BYTES;
        range->outer = 0;
    }
}

bool table_load_kallsyms(struct symbol_table *table, const char *path)
{
    if (!read_regular_file(path, &table->text))
        return false;
    uint64_t start;
    for (char *rest = table->text.items, *line; (line = next_line(&rest));) {
        if (!take_hex(&line, &start) || !start || !*line || line[1] != ' ')
            continue;
        char *name = line + 2;
        *strchrnul(name, '\t') = '\0'; // A module's name follows.
        if (strchr("tTwW", *line) && *name != '$')
            table_add(table, start, start + 1, (struct symbol){.name = name});
    }
    close_ranges(&table->ranges);
    return table->ranges.count > 0;
}
