// output.h: a file that appears whole or not at all, or standard output.
#pragma once

#include "base/error.h"

#include <stdio.h>

// Zeroed, it is closed. One may be open at a time.
struct output {
    FILE *file;
    const char *name;
    char *target, *draft; // NULL when writing in place, as to a pipe or a device.
};

// `path` may be NULL or "-" for standard output.
MUST_CHECK struct error *output_open(struct output *output, const char *path);

// Reports any failed write, or else puts the file in place.
MUST_CHECK struct error *output_commit(struct output *output);

// Deletes what was not committed.
void output_deinit(struct output *output);
