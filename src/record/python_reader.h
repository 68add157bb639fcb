// python_reader.h: reads the Python frames of another process's threads, as they are now.
#pragma once

#include "record/python_stacks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

struct suspect {
    pid_t key;
    uint32_t generation; // Changes when its code does. 0 once it is gone.
};

// The processes that have mapped a file named like a Python. Any thread may use it.
struct pythons {
    pthread_mutex_t lock;
    MAP(struct suspect) suspects;
    uint32_t generations;
    atomic_int alive;
    atomic_bool met_unknown, met_refusal;
};

struct perf_record;

// Follows mappings, forks, execs and exits.
void pythons_follow(struct pythons *pythons, const struct perf_record *record);

// For a process that is running already.
void pythons_look_at(struct pythons *pythons, pid_t pid);

struct python_reader;

// It serves one thread at a time.
struct python_reader *python_reader_create(struct pythons *pythons);
void python_reader_destroy(struct python_reader *reader);

// A python_stack's bytes, outermost first, which last until the next call. None if the thread runs
// no Python.
struct slice python_reader_stack(struct python_reader *reader, pid_t pid, pid_t tid);
