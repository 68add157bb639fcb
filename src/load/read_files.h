// read_files.h: reads files on all threads, each by the format that its content shows.
#pragma once

#include "formats/format.h"
#include "input/files.h"

// Bytes of the files as they lie on disk. Another thread may watch it.
struct progress {
    atomic_uint_least64_t done_bytes;
    atomic_uint_least64_t total_bytes; // 0 if unknown.
};

// One rank's part of the files, which are dealt out by size.
struct read_part {
    int rank, count;
    uint64_t failure;   // Set on failure, and less for an earlier file.
    bool has_workloads; // Set if it has rocprofiler's files, which make sense only together.
};

struct read_options {
    const struct format *format; // NULL to detect it.
    struct progress *progress;   // Optional.
    int threads;
    struct sink *const *sinks; // One for each thread.
    unsigned needs;            // These three are for `struct source`.
    bool signed_times;
    const char *listed_symbol;
    struct read_part *part; // NULL for all.
};

// Sorts `files` and reads each once. A file that the user named must be of a known format; one
// that was found in a folder or an archive is otherwise skipped, as a loss.
MUST_CHECK struct error *read_files(file_list *files, const struct read_options *options);

// "DFTracer traces, ...": what sonde can read.
const char *known_formats(void);
