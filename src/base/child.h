// child.h: the one way that sonde starts a program.
// A child is held just before exec, so that it can be watched from its first instruction. It gets
// the signal mask, ignored signals and descriptors that sonde itself was started with.
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

// As shells and env have them.
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct child {
    pid_t pid;
    int gate; // -1 once it has been released.
};

// Searches $PATH as a shell does. The caller frees the result.
MUST_CHECK struct error *find_program(const char *name, char **path_out);

// `path` is from `find_program`. Call it from the thread whose signal mask the child should have.
MUST_CHECK struct error *child_start(struct child *child, const char *path, char *const *argv);

// Lets it run, with `settings` added to its environment: NAME=VALUE entries, each ending in a NUL.
// If exec then fails, the child says why and exits with EXIT_CANNOT_RUN or EXIT_NOT_FOUND.
void child_release(struct child *child, struct slice settings);

// Ends and reaps a child that is still held.
void child_deinit(struct child *child);

// A status from waitpid as a shell reports it: 128 + N for signal N.
int exit_status_of(int wait_status);

// A program to run to its end, in a process group of its own and with no standard input.
struct launch {
    const char *path; // From `find_program`, or relative to `folder`.
    char *const *argv;
    char *const *environment; // NULL for sonde's.
    const char *folder;       // NULL for sonde's.
    int output, errors;       // Descriptors.
    int64_t timeout_ns;       // 0 for none.
    bool uninterruptible;     // For cleaning up after an interruption.
};

struct execution {
    int wait_status;
    int start_failure; // An errno, if it did not start.
    bool timed_out;
    int64_t wall_ns, user_ns, system_ns; // The last two include the children that it waited for.
    int64_t peak_rss_bytes; // Of its largest process, and never less than the caller's.
};

// A launch that has begun, and must be awaited.
struct spawned {
    pid_t pid; // Negative if there is none.
    int start_failure;
    int64_t started_ns, until_ns;
    bool uninterruptible;
};

// It sets the action for SIGCHLD to the default.
struct spawned child_spawn(const struct launch *launch);

// A time-out, or an interruption that sonde has deferred, ends the whole group.
struct execution child_await(struct spawned spawned);

static inline struct execution child_run(const struct launch *launch)
{
    return child_await(child_spawn(launch));
}

static inline bool execution_succeeded(const struct execution *execution)
{
    return !execution->wait_status && !execution->start_failure && !execution->timed_out;
}
