// writer.h: a sink that appends its events to a capture. It serves one thread.
// The first failed write ends the capture at its last whole chunk, and later events are dropped.
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "model/events.h"

#include <zstd.h>

struct written {
    uint32_t key; // An atom, a frame or a stack.
};

struct written_series {
    struct sample_key key; // Without its stack.
};

struct written_site {
    struct site key;
};

struct written_build {
    atom key; // A module's path.
    atom identity;
};

// Things are numbered from 1 in the order they are written, which is that of their maps' rows.
struct capture_writer {
    struct sink sink;
    const char *path;
    int descriptor;
    struct error *error;
    ZSTD_CCtx *compressor;
    struct text records, compressed;
    int64_t previous_ns;
    MAP(struct written) strings, frames, stacks;
    MAP(struct written_series) series;
    MAP(struct written_site) sites;
    MAP(struct written_build) builds;
};

// Creates the file with mode 0600. One that is in its place becomes PATH.old. Borrows `path`.
MUST_CHECK struct error *capture_writer_init(struct capture_writer *writer, const char *path);

// Says which build of a module the samples that follow ran in; see `module_identity`.
void capture_build(struct capture_writer *writer, atom path, atom identity);

// Writes what has been gathered as one chunk.
void capture_flush(struct capture_writer *writer);

// Marks the capture as complete and frees the writer. Returns the first failure, if any.
MUST_CHECK struct error *capture_writer_finish(struct capture_writer *writer);
