// format.h: what a reader is, and the one table of them.
#pragma once

#include "base/workers.h"
#include "input/stream.h"
#include "model/events.h"
#include "model/query.h"

enum {
    SNIFF_BYTES = 64 << 10,
};

// One file being read, decompressed and without any byte order mark.
struct source {
    struct stream *stream; // A reader may stack its own on top.
    const char *path;      // For messages; "ARCHIVE/MEMBER" inside an archive.
    uint64_t order;        // The `file` of every place in it.
    struct sink *const *sinks;
    unsigned needs;    // `enum need` bits. A reader may leave out what is costly and not needed.
    bool signed_times; // The sinks take a negative duration as it is, and 0 for an unknown one.
    const char *listed_symbol;   // As in `struct query`.
    struct workloads *workloads; // Where rocprofiler's files wait for each other.
};

struct format {
    const char *name;        // For --input-format.
    const char *description; // Fits "sonde reads ...".
    const char *extension;   // An unrecognised file so named is damaged, not foreign. Optional.

    // `head` is the first SNIFF_BYTES of the file, or all of it, and is not empty.
    bool (*sniff)(struct slice head);

    // Pushes the file's events into `source_sink`. It may use idle threads by `workers_share`.
    // What can be read past is a loss; an error means that the file gives no result at all.
    struct error *(*read)(struct source *source);
};

// The calling thread's sink.
static inline struct sink *source_sink(const struct source *source)
{
    return source->sinks[worker_index()];
}

// Counts one loss at `position`, whose `unit` is "line" or "byte", or NULL for the whole file.
void source_loss(const struct source *source, enum severity severity, const char *reason,
                 const char *unit, uint64_t position);

// In the order they are tried, ending in NULL.
const struct format *format_at(size_t index);

// NULL if there is none.
const struct format *format_named(const char *name);
const struct format *format_sniff(struct slice head);
