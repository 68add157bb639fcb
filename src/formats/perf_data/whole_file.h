// whole_file.h: reads at any offset of a source, although its stream only goes forward.
#pragma once

#include "formats/format.h"

struct whole_file {
    int descriptor;
    uint64_t size;
    int64_t modified_s; // Since the epoch; 0 for a copy.
};

#define WHOLE_FILE_INIT {.descriptor = -1}

// Opens a plain file a second time. Anything else (compressed, a pipe, a member of an archive) is
// copied to an unlinked temporary file, which the source's stream then reads from its start.
// Nothing may have been consumed from that stream, and it must not be read after the `deinit`.
MUST_CHECK struct error *whole_file_init(struct whole_file *file, struct source *source);
void whole_file_deinit(struct whole_file *file);

// Replaces `*bytes`. False unless the file has them all and they are at most MAX_RECORD_BYTES.
bool whole_file_read(const struct whole_file *file, uint64_t offset, uint64_t size,
                     struct text *bytes);
