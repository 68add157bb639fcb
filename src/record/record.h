// record.h: runs a program, or attaches to one, and writes what it does to a capture.
#pragma once

#include "base/error.h"
#include "model/heap/events.h"

#include <sys/types.h>

enum {
    EXIT_RECORDER_FAILED = 125,
    DEFAULT_RATE_HZ = 999,
};

enum job {
    JOB_SYSCALLS,
    JOB_WAIT,
    JOB_CPU,
    JOB_HEAP,
    JOB_SYSTEM,
    JOB_COUNT,
};

struct record_options {
    char *const *command; // Ends in NULL. NULL to attach to `pid`.
    pid_t pid;
    bool children;       // Attach also to the descendants that it has by then.
    int64_t duration_ns; // Of an attached recording; 0 for until the process or the user ends it.
    int64_t repeat;      // Runs of the command; they stop at the first that fails.
    const char *output;  // May hold %p, %r and %%.

    bool jobs[JOB_COUNT];
    const char *methods[JOB_COUNT]; // NULL for the best that works here.
    int64_t rate_hz;
    const char *syscalls; // Names joined by commas, or NULL for all.
    bool syscall_stacks;
    enum heap_detail heap_detail; // HEAP_TIMESTAMPS, HEAP_EVENTS or HEAP_TOTALS.
    bool python_objects;          // Python is to take even its smallest objects from malloc.

    void (*tell)(const char *note); // Of a lesser method, or of what is left out.
};

struct recording {
    const char *path;
    int exit_status; // The program's; 0 if it was attached to.
    const char *methods[JOB_COUNT];
    struct error *write_error; // It ended the capture early. The caller destroys it.
};

// An error means that the program was not run.
MUST_CHECK struct error *record(const struct record_options *options,
                                struct recording *recording_out);
