// command.h: a user's command, made ready to run in one side's folder.
#pragma once

#include "base/child.h"
#include "bench/suite.h"
#include "bench/transcript.h"

struct command {
    ARRAY(const char *) words, environment; // Both end in NULL.
    struct launch launch;                   // Without its descriptors.
};

// A line is split at its spaces if that is all that a shell would do, and else given to /bin/sh.
void command_init(struct command *command, atom line, const struct settings *settings, atom folder);
void command_init_words(struct command *command, const atom_list *words,
                        const struct settings *settings, atom folder);
void command_init_benchmark(struct command *command, const struct benchmark *benchmark,
                            atom folder);
void command_deinit(struct command *command);

// NULL if it succeeded. Else it says how it ended, and quotes the end of `said`.
MUST_CHECK struct error *command_check(const struct command *command,
                                       const struct execution *execution,
                                       const struct transcript *said);

// Runs it once, showing its output only in an error.
MUST_CHECK struct error *command_run(const struct command *command);

// Runs the lines in turn, up to the first that fails. `what` names them in its error.
MUST_CHECK struct error *run_steps(const char *what, const atom_list *lines,
                                   const struct settings *settings, atom folder);

// Runs every line, even after a failure or an interruption, and gives the first error.
MUST_CHECK struct error *run_cleanup(const atom_list *lines, const struct settings *settings,
                                     atom folder);
