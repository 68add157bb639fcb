// procfs.h: what /proc says about a process, as the events that would have reported it.
#pragma once

#include "formats/perf_data/records.h"
#include "record/inbox.h"

typedef ARRAY(pid_t) pid_list;

// Replaces `*text` by the file at /proc/PID/NAME, or /proc/NAME for pid 0.
bool proc_read(pid_t pid, const char *name, struct text *text);

// The number after `key` in text such as /proc/meminfo's, or UNKNOWN. `key` includes the colon.
int64_t proc_field(const struct text *text, const char *key);

// A process whose first thread has ended runs while it has others.
bool proc_is_running(pid_t pid);

pid_list proc_threads(pid_t pid);

// Appends those of all its threads.
void proc_add_children(pid_t pid, pid_list *children);

// Its path, or 0.
atom proc_executable(pid_t pid);

// Its words joined by spaces, or 0.
atom proc_command(pid_t pid);

// Takes the next executable mapping off the text of a `maps` file, as a PERF_RECORD_MMAP.
bool proc_next_mapping(struct slice *maps, pid_t pid, struct perf_record *record_out);

// An EVENT_TASK. A record's name or path may point anywhere.
void put_task(struct inbox *inbox, const struct perf_record *record);

void put_fork(struct inbox *inbox, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
              int64_t at_ns);
void put_name(struct inbox *inbox, pid_t pid, pid_t tid, struct slice name, bool executed,
              int64_t at_ns);
void put_mappings(struct inbox *inbox, pid_t pid, struct slice maps, int64_t at_ns);

// `status` is UNKNOWN if it is the recording that ends.
void put_status(struct inbox *inbox, pid_t pid, int64_t status);

// These read the present state of a process.
void put_current_name(struct inbox *inbox, pid_t pid, pid_t tid, bool executed, int64_t at_ns);
void put_current_mappings(struct inbox *inbox, pid_t pid, int64_t at_ns);
// If the thread is blocked: that it has left the CPU, with its stack where that may be read.
void put_current_absence(struct inbox *inbox, pid_t pid, pid_t tid, int64_t at_ns);
void put_current_descriptors(struct inbox *inbox, pid_t pid, int64_t at_ns);
