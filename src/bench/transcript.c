#include "bench/transcript.h"

#include "base/atom.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENDING_BYTES = 600,
    ENDING_LINES = 5,
};

struct error *transcript_init(struct transcript *transcript)
{
    SCOPED(free_pointer) char *path = xasprintf("%s/sonde-XXXXXX", temporary_folder());
    transcript->descriptor = mkostemp(path, O_APPEND | O_CLOEXEC);
    transcript->open = transcript->descriptor >= 0;
    if (!transcript->open)
        return error_errno("cannot create a file in %s", temporary_folder());
    unlink(path);
    return NULL;
}

void transcript_deinit(struct transcript *transcript)
{
    if (transcript->open)
        close(transcript->descriptor);
    transcript->open = false;
}

int64_t transcript_size(const struct transcript *transcript)
{
    struct stat status;
    return fstat(transcript->descriptor, &status) == 0 ? status.st_size : 0;
}

void transcript_clear(const struct transcript *transcript)
{
    if (transcript_size(transcript))
        TEMP_FAILURE_RETRY(ftruncate(transcript->descriptor, 0));
}

void transcript_read(const struct transcript *transcript, size_t most, struct text *text)
{
    int64_t end = transcript_size(transcript);
    char block[16 << 10];
    for (int64_t at = end - (int64_t)min_size(most, (size_t)end); at < end;) {
        ssize_t size = pread(transcript->descriptor, block, sizeof block, at);
        if (size <= 0)
            break;
        text_add(text, (struct slice){block, (size_t)size});
        at += size;
    }
}

const char *transcript_ending(const struct transcript *transcript)
{
    SCOPED(text_deinit) struct text tail = {0}, ending = {0};
    transcript_read(transcript, ENDING_BYTES, &tail);
    SCOPED(array_deinit) ARRAY(struct slice) lines = {0};
    for (struct slice rest = text_slice(&tail), line; slice_split(&rest, '\n', &line);)
        if (slice_trim(line).size)
            ARRAY_PUSH(&lines, slice_trim(line));
    for (size_t i = lines.count - min_size(lines.count, ENDING_LINES); i < lines.count; i++)
        text_printf(&ending, "%s%.*s", ending.count ? " | " : "", (int)lines.items[i].size,
                    lines.items[i].data);
    return atom_text(atom_of(text_slice(&ending)));
}
