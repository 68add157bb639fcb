#include "preload/code_map.h"

#include <fcntl.h>
#include <string.h>

static uint64_t take_hex(const char **at)
{
    uint64_t value = 0;
    for (char c; (c = *(*at)++) >= '0';)
        value = value << 4 | (uint64_t)(c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

// False if the line is of a mapping below `address`.
static bool judge_line(struct code_map *map, uint64_t address, struct pen *pen, const char *line,
                       size_t size, enum code_verdict *verdict_out)
{
    const char *at = line;
    uint64_t start = take_hex(&at), end = take_hex(&at);
    if (end <= address)
        return false;
    if (start > address || at[2] != 'x')
        *verdict_out = CODE_NONE;
    else if (pen_send(pen, (struct note){.kind = NOTE_MAPPING, .size = size}, line))
        *verdict_out = CODE_KNOWN;
    else
        *verdict_out = CODE_UNTOLD;
    if (*verdict_out == CODE_KNOWN) {
        unsigned index = map->count++ % MAX_CODE_RANGES;
        map->ranges[index].end = 0;
        map->ranges[index].start = start;
        map->ranges[index].end = end;
    }
    return true;
}

static enum code_verdict search_maps(struct code_map *map, uint64_t address, struct pen *pen,
                                     char *buffer, int descriptor)
{
    enum code_verdict verdict;
    size_t held = 0;
    for (long got; (got = read_file(descriptor, buffer + held, MAPS_BUFFER_BYTES - held)) > 0;) {
        const char *line = buffer, *end = buffer + held + got;
        for (const char *last; (last = memchr(line, '\n', (size_t)(end - line))); line = last + 1)
            if (judge_line(map, address, pen, line, (size_t)(last + 1 - line), &verdict))
                return verdict;
        held = (size_t)(end - line);
        memmove(buffer, line, held);
    }
    return CODE_NONE;
}

enum code_verdict code_map_find(struct code_map *map, uint64_t address, struct pen *pen,
                                char *buffer)
{
    for (unsigned i = 0, count = map->count; i < count && i < MAX_CODE_RANGES; i++)
        if (address < map->ranges[i].end && address >= map->ranges[i].start)
            return CODE_KNOWN;
    // /proc/self has no maps once the first thread has left.
    int descriptor = open_file("/proc/thread-self/maps", O_RDONLY);
    if (descriptor < 0)
        return CODE_UNTOLD;
    enum code_verdict verdict = search_maps(map, address, pen, buffer, descriptor);
    close_file(descriptor);
    return verdict;
}
