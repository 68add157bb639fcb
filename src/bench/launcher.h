// launcher.h: a small process that starts the timed runs of one command.
// Linux counts the memory of whoever starts a program in that program's peak, and sonde's would
// hide a small program's own. A fresh fork has touched few pages.
#pragma once

#include "bench/command.h"

struct launcher {
    pid_t pid;
    int socket;
    struct transcript output, errors; // Of the latest run.
};

// `launcher` must start zeroed, and needs `launcher_deinit` even on failure.
MUST_CHECK struct error *launcher_init(struct launcher *launcher, const struct command *command);
void launcher_deinit(struct launcher *launcher);

// Standard output is thrown away unless `keep_output`.
MUST_CHECK struct error *launcher_run(struct launcher *launcher, bool keep_output,
                                      struct execution *execution_out);
