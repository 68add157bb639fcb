// chrome.h: events as Chrome's trace JSON, for Perfetto and speedscope. What that format has no
// place for goes in each event's `args`, from which formats/chrome reads it back.
#pragma once

#include "base/map.h"
#include "model/events.h"

#include <stdio.h>

// Viewers know a process by its pid alone, so those of other hosts and services get made-up ones.
struct chrome_process {
    struct chrome_process_key {
        atom host, service;
        int64_t pid;
    } key;
    int64_t shown_pid;
};

struct chrome_pid {
    int64_t key;
};

struct chrome_facts {
    struct process_key key;
    struct process_facts facts;
};

struct chrome_name {
    atom key;
    size_t start, size; // In `escaped`.
};

// Zeroed but for `out`, it is ready.
struct chrome_writer {
    FILE *out;
    struct text text, escaped;
    MAP(struct chrome_name) names;
    int64_t events, base_ns;
    MAP(struct chrome_process) processes;
    MAP(struct chrome_pid) shown_pids;
    MAP(struct chrome_facts) facts;
    ARRAY(struct thread_name) threads;
    ARRAY(struct call) threadless; // Spans that wait to be laid out in lanes.
};

// No site may be aliased.
void chrome_write_call(struct chrome_writer *writer, const struct call *call);
void chrome_write_aggregate(struct chrome_writer *writer, const struct aggregate *aggregate);
void chrome_write_sample(struct chrome_writer *writer, const struct sample *sample);
void chrome_write_counter(struct chrome_writer *writer, const struct counter *counter);
void chrome_write_process(struct chrome_writer *writer, const struct process_facts *facts);
void chrome_write_thread(struct chrome_writer *writer, const struct thread_name *thread);

// Ends the document. If there was no event, nothing at all has been written.
void chrome_writer_finish(struct chrome_writer *writer);
void chrome_writer_deinit(struct chrome_writer *writer);
