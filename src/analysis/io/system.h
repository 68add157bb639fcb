// system.h: the system counters, reduced for each bucket to DFAnalyzer's nine columns and three
// more.
#pragma once

#include "model/model.h"

enum system_column {
    SYS_IOWAIT,
    SYS_USER,
    SYS_SYSTEM,
    SYS_IDLE,
    SYS_CORE_IOWAIT_MAX,
    SYS_CORE_IOWAIT_P95,
    SYS_DIRTY,
    SYS_CACHED,
    SYS_AVAILABLE,
    PROGRAM_RSS, // Only captures have these three, and their maximum counts.
    PROGRAM_READ,
    PROGRAM_WRITTEN,
    SYSTEM_COLUMNS,
};

extern const char *const system_column_names[SYSTEM_COLUMNS];

struct system_row {
    struct system_key {
        int64_t bucket;
        atom host;
        uint32_t zero;
    } key;
    double values[SYSTEM_COLUMNS]; // NaN where there was no sample.
};

typedef MAP(struct system_row) system_map;

// Rows in order of host and bucket. Unless `by_host`, all hosts' samples are pooled under host 0.
system_map system_by_bucket(const struct model *model, bool by_host);

// How many rows from `first` on belong to its host.
size_t system_host_rows(const system_map *rows, size_t first);
