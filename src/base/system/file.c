#include "base/system/file.h"

#include "base/containers/array.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
};

int open_regular(const char *path, struct stat *status_out)
{
    if (stat(path, status_out) != 0 || !S_ISREG(status_out->st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

char *draft_path(const char *path)
{
    uint64_t number = (uint64_t)getpid(); // Stays if the kernel has no randomness to give.
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    return xasprintf("%s.%" PRIx64 ".tmp", path, number);
}

bool read_and_close(int descriptor, struct text *text)
{
    if (descriptor < 0)
        return false;
    ssize_t got;
    do {
        ARRAY_RESERVE(text, READ_BYTES + 1);
        got = TEMP_FAILURE_RETRY(read(descriptor, text->items + text->count, READ_BYTES));
        text->count += (size_t)max_i64(got, 0);
    } while (got > 0);
    text->items[text->count] = '\0';
    close(descriptor);
    return got == 0;
}

bool read_regular_file(const char *path, struct text *text)
{
    return read_and_close(open_regular(path, &(struct stat){0}), text);
}

// Empty on failure.
static struct slice map_file(const char *path)
{
    struct stat status;
    int descriptor = open_regular(path, &status);
    if (descriptor < 0)
        return (struct slice){0};
    size_t size = (size_t)status.st_size;
    void *content = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    return content == MAP_FAILED ? (struct slice){0} : (struct slice){content, size};
}

static void unmap_file(struct slice *content)
{
    if (content->size)
        munmap((void *)content->data, content->size);
}

bool file_contains(const char *path, struct slice bytes)
{
    SCOPED(unmap_file) struct slice content = map_file(path);
    return content.size && memmem(content.data, content.size, bytes.data, bytes.size);
}

void file_find_each(const char *path, struct slice bytes, file_match *found, void *argument)
{
    SCOPED(unmap_file) struct slice content = map_file(path);
    struct slice rest = content;
    for (const char *at;
         rest.size && (at = memmem(rest.data, rest.size, bytes.data, bytes.size));) {
        rest = slice_from(rest, (size_t)(at - rest.data) + bytes.size);
        found(argument, rest);
    }
}
