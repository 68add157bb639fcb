// header.h: the header of a perf.data file, and the events and features that it points to.
#pragma once

#include "formats/perf_data/profile.h"
#include "formats/perf_data/whole_file.h"

enum {
    PIPE_HEADER_BYTES = 16,
    FILE_HEADER_BYTES = 104,
};

struct section {
    uint64_t offset, size;
};

// Tells `profile` all that the file says outside its records. The data's size is 0 if the
// recorder did not live to write it.
MUST_CHECK struct error *perf_header_read(const struct whole_file *file,
                                          struct perf_profile *profile, struct section *data_out);
