// procfs.h: what /proc says about a process, as the events that would have reported it.
#pragma once

#include "formats/perf_data/records.h"
#include "record/session/inbox.h"

typedef ARRAY(pid_t) pid_list;

static inline bool pid_is_listed(const pid_list *pids, pid_t pid)
{
    ARRAY_EACH(each, pids)
        if (*each == pid)
            return true;
    return false;
}

// Replaces `*text` by the file at /proc/PID/NAME, or /proc/NAME for pid 0.
bool proc_read(pid_t pid, const char *name, struct text *text);

// The number after `key` in text such as /proc/meminfo's, or UNKNOWN. `key` includes the colon.
int64_t proc_field(const struct text *text, const char *key);

// Of the system calls that read or write, on files and pipes.
struct io_counts {
    int64_t calls, bytes;
};

// With those of the children that it has reaped.
struct io_counts proc_io_counts(pid_t pid);

// The time for which the host has taken cores away from this virtual machine, since it started.
int64_t proc_stolen_ns(void);

// A process whose first thread has ended runs while it has others.
bool proc_is_running(pid_t pid);

pid_list proc_threads(pid_t pid);

void proc_add_thread_children(pid_t tid, pid_list *children);
// Appends those of all its threads.
void proc_add_children(pid_t pid, pid_list *children);

bool proc_is_descendant(pid_t pid, pid_t ancestor);
// Its path, or 0.
atom proc_executable(pid_t pid);

// Its working folder, or 0.
atom proc_folder(pid_t pid);

// Its words joined by spaces, or 0.
atom proc_command(pid_t pid);

// Takes the next executable mapping off the text of a `maps` file, as a PERF_RECORD_MMAP.
bool proc_next_mapping(struct slice *maps, pid_t pid, struct perf_record *record_out);

// See `pin_mapped_file`.
int pin_mapping(pid_t pid, const struct perf_mapping *mapping);

struct task_event {
    struct perf_record record;
    int pinned; // For a mapping; see `pin_mapped_file`.
};

// An EVENT_TASK. A record's name or path may point anywhere.
void put_task(struct inbox *inbox, const struct perf_record *record);

void put_fork(struct inbox *inbox, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
              int64_t at_ns);
void put_name(struct inbox *inbox, pid_t pid, pid_t tid, struct slice name, bool executed,
              int64_t at_ns);
void put_mappings(struct inbox *inbox, pid_t pid, struct slice maps, int64_t at_ns);

// `status` is UNKNOWN if it is the recording that ends.
void put_status(struct inbox *inbox, pid_t pid, int64_t status);

// An event of now, with only a detail.
void put_detail(struct inbox *inbox, enum event_type type, pid_t pid, struct slice detail);
// `program` may be empty, for the one that the process is known to run.
void put_missed(struct inbox *inbox, pid_t pid, enum loss_id why, struct slice program);

// These read the present state of a process.
void put_current_name(struct inbox *inbox, pid_t pid, pid_t tid, bool executed, int64_t at_ns);
void put_current_usage(struct inbox *inbox, pid_t pid, enum usage_moment moment);
void put_current_footprint(struct inbox *inbox, pid_t pid);
void put_current_mappings(struct inbox *inbox, pid_t pid, int64_t at_ns);
// If the thread is blocked: that it has left the CPU, with its stack where that may be read.
void put_current_absence(struct inbox *inbox, pid_t pid, pid_t tid, int64_t at_ns);
void put_current_descriptors(struct inbox *inbox, pid_t pid, int64_t at_ns);
