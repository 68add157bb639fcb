// inbox.h: the raw events that collectors gather, on their way to the thread that digests them.
// Naming an address can take a large part of a second, and the kernel's buffers cannot wait.
#pragma once

#include "base/text/text.h"
#include "events/events.h"
#include "runtimes/stack_readers.h"
#include "runtimes/waits.h"

#include <pthread.h>
#include <sys/types.h>

enum event_type {
    EVENT_TASK,         // struct task_event: a mapping or a name (in the text), a fork or an exit.
    EVENT_UNLOADED,     // Some code has gone. All the mappings that remain follow.
    EVENT_ROOT,         // struct root_event: a process that was there at the start.
    EVENT_DESCRIPTOR,   // int64_t: one that was open at the start, or AT_FDCWD. The text names it.
    EVENT_STATUS,       // int64_t: a process's exit status.
    EVENT_SAMPLE,       // struct sample_event. The text, if any, is the thread's name.
    EVENT_LEAVES_CPU,   // With the thread's stack. int64_t, if it was late: when that was read.
    EVENT_PREEMPTED,    // It left although it could have run on.
    EVENT_WOKEN,        // It can run again, and waits for a core. It has no pid.
    EVENT_RETURNS,      // To a CPU.
    EVENT_BLOCKED,      // int64_t: for how long, until now. With the thread's stack.
    EVENT_SEEN_BLOCKED, // struct blocked_event. With the thread's stack; the text is its name.
    EVENT_SEEN_AWAKE,   // int64_t: when the wait that it was last seen in ended.
    EVENT_LOCK_QUEUE,   // struct lock_queue: that of a process, until the next such event.
    EVENT_QUEUED,       // int64_t: how long it has waited for a core since the last such event.
    EVENT_RAN,      // int64_t: the CPU time that the thread has used since it was last looked at.
    EVENT_SYSCALL,  // struct syscall_event. The text is its path, or its pair of descriptors.
    EVENT_COUNTER,  // struct counter_event
    EVENT_LOSS,     // struct loss
    EVENT_RANGES,   // struct range_event, any number of them. It is dated when it is put.
    EVENT_SNAPSHOT, // The user asks for the flight recorder's last part.

    // The kernel's own account, which the recording is held against.
    EVENT_SAMPLING,     // struct sampling_event: CPU time is being sampled.
    EVENT_USAGE,        // struct usage_event
    EVENT_THREAD_USAGE, // int64_t: the CPU time of a thread that has ended, perhaps in parts.
    EVENT_TREE_USAGE,   // struct tree_event
    EVENT_FOOTPRINT,    // struct footprint
    EVENT_MISSED, // enum loss_id: why a process is not followed. The text may name its program.

    // I/O calls are dated when they are put. collectors/io/calls.h has their structs.
    EVENT_IO_MAPPING, // As EVENT_HEAP_MAPPING.
    EVENT_IO_ORIGIN,  // struct io_origin_event, with a stack as EVENT_HEAP_ORIGIN has.
    EVENT_IO_CALLS,   // struct io_call_event, any number of them.
    EVENT_IO_PROCESS, // struct io_process_event: it has ended.

    // A heap's events are dated when they are put, which keeps them in order.
    EVENT_HEAP,         // struct heap_facts: a process's heap begins.
    EVENT_HEAP_MAPPING, // struct heap_mapping_event. The text is its line in `maps`.
    EVENT_HEAP_ORIGIN,  // struct origin_event. The chain is return addresses, outermost first.
    EVENT_HEAP_CODE,    // The capture's byte code.
    EVENT_HEAP_TOTAL,   // struct heap_total, with an origin's number for a stack.
    EVENT_HEAP_SIZE,    // struct heap_size_event
    EVENT_HEAP_END,
};

struct blocked_event {
    int64_t since_ns;
    struct call_wait wait;
    pid_t joined;     // See `blocked_call_joins`.
    bool maps_unsure; // As in a sample.
    stack_id task;    // If not 0, the wait is that of this task, which no thread runs.
};

struct sampling_event {
    int64_t period_ns;
    uint8_t slowdown; // How often that has doubled.
    bool sees_kernel;
};

enum usage_moment {
    USAGE_FIRST, // What it used before this is not part of the recording.
    USAGE_MEANWHILE,
    USAGE_LAST,
};

struct usage_event {
    enum usage_moment moment;
    int64_t cpu_ns;
    int64_t threads, peak_rss_bytes;    // Either may be UNKNOWN.
    int64_t rss_bytes, anonymous_bytes; // Resident now, or 0.
};

// Of a child of sonde's that has ended, with all that it reaped.
struct tree_event {
    int64_t cpu_ns;
    int64_t peak_rss_bytes; // Of the largest of them.
    int64_t stolen_ns;      // For the command itself: by how much `proc_stolen_ns` grew.
};

struct heap_mapping_event {
    int64_t seen_ns;
    int pinned; // See `pin_mapped_file`.
};

struct root_event {
    atom command;
    bool launched; // What it does until its exec is sonde's doing.
};

struct sample_event {
    atom metric, unit;
    int64_t value;
    bool maps_unsure; // Nothing reports new mappings, so they must be looked for.
    // It came from the kernel, which perf events do not see. `value` is all the thread's time since
    // the last such tick.
    bool is_kernel_tick;
    bool is_fault;    // That tick found it in a page fault.
    bool is_unplaced; // It is what the kernel counted beyond the samples.
};

struct counter_event {
    atom name;
    double value;
};

struct origin_event {
    uint32_t number; // The next, or that of an origin which it replaces.
    uint8_t action;  // enum heap_action
    bool cut;        // The stack lacks its outer end.
};

struct heap_size_event {
    int64_t at_ns, bytes;
};

enum part {
    PART_DETAIL, // What `enum event_type` says.
    PART_TEXT,
    PART_KERNEL_CHAIN,
    PART_REGISTERS, // In the order of registers.h; or only the stack pointer and program counter.
    PART_STACK,
    PART_RUNTIME_CALLS, // A runtime_stack, outermost first.
    PART_GENERATED,     // A generated_frames. The inbox adds it.
    PART_COUNT,
};

struct observation {
    enum event_type type;
    pid_t pid, tid;
    int64_t at_ns; // On CLOCK_MONOTONIC.
    struct slice parts[PART_COUNT];
};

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
    bool was_cut; // The last round was ended for its size, in the middle of a drain.
    // They cannot wait for the digest: by then, generated code has moved or its process has ended.
    struct stack_readers readers;
};

#define INBOX_INIT                        \
    {.lock = PTHREAD_MUTEX_INITIALIZER,   \
     .changed = PTHREAD_COND_INITIALIZER, \
     .readers.lock = PTHREAD_MUTEX_INITIALIZER}

// Copies the event. Waits while too much is undigested; the kernel then counts what it drops.
void inbox_put(struct inbox *inbox, const struct observation *event);

void inbox_put_loss(struct inbox *inbox, enum loss_id id, int64_t count);
// One, with a detail.
void inbox_put_note(struct inbox *inbox, enum loss_id id, atom detail);

// Says that every collector has been drained once more.
void inbox_end_round(struct inbox *inbox);
void inbox_close(struct inbox *inbox);

// Waits for a round or for too many events, and replaces `*events` by them. False once it is closed
// and empty.
bool inbox_take(struct inbox *inbox, struct text *events);

// Takes the first event off `*events`, and gives its bytes. Its parts point into those.
struct slice event_take(struct slice *events, struct observation *event_out);
