// digest.h: turns the collectors' raw events into the capture, in order of time and on a thread of
// its own: it follows tasks, unwinds and names stacks, and works out files and waiting times.
#pragma once

#include "formats/capture/writer.h"
#include "formats/perf_data/chains.h"
#include "formats/perf_data/order.h"
#include "record/collector.h"
#include "record/python_stacks.h"

struct digested_process {
    pid_t key;
    struct process_facts facts;
    struct open_files *files; // Made when it is first needed.
    bool starting;            // It is still sonde's code that runs in it.
    struct space heap_space;  // The code that its allocations have met.
};

// A thread that is off the CPU.
struct absence {
    pid_t key, pid;
    int64_t since_ns; // 0 if it is back.
    stack_id stack;
    bool preempted; // It could run, and waits for a core.
};

struct checked_root {
    struct root_key {
        int64_t pid;
        struct code code;
    } key;
};

struct digest {
    struct inbox inbox;
    struct family family;
    struct capture_writer writer;
    const struct syscall_table *syscalls;
    int64_t rank;
    pthread_t thread;

    int64_t epoch_ns; // Of the monotonic clock's zero.
    struct record_queue queue;
    struct tasks tasks;
    struct chains chains;
    struct python_merger python;
    atom library; // The preloaded one's path, with a heap.
    MAP(struct digested_process) processes;
    MAP(struct absence) absences;
    MAP(struct checked_root) roots;
    struct text scratch;
};

// The inbox takes events from now on. A digest must not move. `rank` may be UNKNOWN.
void digest_init(struct digest *digest, int64_t rank, const struct syscall_table *syscalls);
void digest_deinit(struct digest *digest);

// Creates the capture and starts the thread. Borrows `path`.
MUST_CHECK struct error *digest_start(struct digest *digest, const char *path,
                                      const struct run *run, bool with_heap);

// Digests what is left, and closes the capture. An error means that it ends early.
MUST_CHECK struct error *digest_finish(struct digest *digest);

// The rest is for the parts of the digest.

// The pointer lasts until the next process is added.
struct digested_process *digest_process(struct digest *digest, pid_t pid);

// The event's stack, or 0 if it has none.
stack_id digest_stack(struct digest *digest, const struct event *event);

// Without a build id, a file that was written after it was mapped is taken for another, so that it
// lends no names.
void digest_check_mapping(const struct digest *digest, int64_t mapped_ns,
                          struct perf_mapping *mapping);

// allocations.c
void digest_heap(struct digest *digest, const struct event *event);

// samples.c
void digest_sample(struct digest *digest, const struct event *event);
void digest_switch(struct digest *digest, const struct event *event);
void digest_wakeup(struct digest *digest, const struct event *event);
void digest_blocked(struct digest *digest, const struct event *event);
// For when the recording ends before the program.
void digest_end_absences(struct digest *digest, int64_t at_ns);

// syscalls.c
void digest_descriptor(struct digest *digest, const struct event *event);
void digest_syscall(struct digest *digest, const struct event *event);
