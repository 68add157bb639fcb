// inbox.h: the raw events that collectors gather, on their way to the thread that digests them.
// Naming an address can take a large part of a second, and the kernel's buffers cannot wait.
#pragma once

#include "base/text.h"
#include "model/events.h"

#include <pthread.h>
#include <sys/types.h>

enum event_type {
    EVENT_TASK,       // struct perf_record: a mapping or a name (in the text), a fork or an exit.
    EVENT_ROOT,       // struct root_event: a process that was there at the start.
    EVENT_DESCRIPTOR, // int64_t: one that was open at the start, or AT_FDCWD. The text names it.
    EVENT_STATUS,     // int64_t: a process's exit status.
    EVENT_SAMPLE,     // struct sample_event. The text, if any, is the thread's name.
    EVENT_LEAVES_CPU, // With the thread's stack.
    EVENT_PREEMPTED,  // It left although it could have run on.
    EVENT_WOKEN,      // It can run again, and waits for a core. It has no pid.
    EVENT_RETURNS,    // To a CPU.
    EVENT_BLOCKED,    // int64_t: for how long, until now. With the thread's stack.
    EVENT_SYSCALL,    // struct syscall_event. The text is its path, or its pair of descriptors.
    EVENT_COUNTER,    // struct counter_event
    EVENT_LOSS,       // struct loss

    // A heap's events are dated when they are put, which keeps them in order.
    EVENT_HEAP,         // struct heap_facts: a process's heap begins.
    EVENT_HEAP_MAPPING, // int64_t: when it was seen. The text is its line in `maps`.
    EVENT_HEAP_ORIGIN,  // struct origin_event. The stack is return addresses, outermost first.
    EVENT_HEAP_CODE,    // The capture's byte code.
    EVENT_HEAP_TOTAL,   // struct heap_total, with an origin's number for a stack.
    EVENT_HEAP_SIZE,    // struct heap_size_event
    EVENT_HEAP_END,
};

struct root_event {
    atom command;
    bool launched; // What it does until its exec is sonde's doing.
};

struct sample_event {
    atom metric, unit;
    int64_t value;
    bool maps_unsure; // Nothing reports new mappings, so they must be looked for.
};

struct counter_event {
    atom name;
    double value;
};

struct origin_event {
    uint8_t action; // enum heap_action
    bool cut;       // The stack lacks its outer end.
};

struct heap_size_event {
    int64_t at_ns, bytes;
};

enum part {
    PART_DETAIL, // What `enum event_type` says.
    PART_TEXT,
    PART_KERNEL_CHAIN,
    PART_REGISTERS, // In the order of registers.h.
    PART_STACK,
    PART_PYTHON, // A python_stack, outermost first.
    PART_COUNT,
};

struct event {
    enum event_type type;
    pid_t pid, tid;
    int64_t at_ns; // On CLOCK_MONOTONIC.
    struct slice parts[PART_COUNT];
};

#define BYTES_OF(object) ((struct slice){(const char *)&(object), sizeof(object)})
#define ITEMS_OF(array) \
    ((struct slice){(const char *)(array).items, (array).count * sizeof *(array).items})
#define EVENT_DETAIL(event, object_out) \
    memcpy(object_out, (event)->parts[PART_DETAIL].data, sizeof *(object_out))

struct inbox {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct text events;
    size_t round_bytes; // The events before this belong to finished rounds.
    bool round_ended, closed;
};

#define INBOX_INIT {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}

// Copies the event. Waits while too much is undigested; the kernel then counts what it drops.
void inbox_put(struct inbox *inbox, const struct event *event);

void inbox_put_loss(struct inbox *inbox, enum severity severity, const char *reason, int64_t count);

// Says that every collector has been drained once more.
void inbox_end_round(struct inbox *inbox);
void inbox_close(struct inbox *inbox);

// Waits for a round or for too many events, and replaces `*events` by them. False once it is closed
// and empty.
bool inbox_take(struct inbox *inbox, struct text *events);

// Takes the first event off `*events`, and gives its bytes. Its parts point into those.
struct slice event_take(struct slice *events, struct event *event_out);
