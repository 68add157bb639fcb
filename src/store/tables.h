// tables.h: how each part of a model is saved and loaded. Private to store/.
#pragma once

#include "store/database.h"

struct saved_id {
    uint32_t key; // A frame or a stack.
    int64_t id;   // In the database: from 1, in the order of first use.
};

struct saving {
    struct db *db;
    const struct model *model;
    struct db_value run;
    MAP(struct saved_id) frames, stacks;
};

struct loading {
    struct db *db;
    struct builder *builder;
    struct db_value run;
    int64_t origin_ns;
    ARRAY(stack_id) stacks; // By their id in the database.
};

// Times are stored from the run's first bucket.
static inline struct db_value saved_time(const struct saving *saving, int64_t at_ns)
{
    return at_ns == NO_TIME ? db_text(NULL) : db_integer(at_ns - saving->model->grid.origin_ns);
}

// NO_TIME for null.
int64_t loaded_time(struct loading *loading, sqlite3_stmt *row, int column);

// Saves the stack, unless that has been done, and gives its id; null for the empty stack.
struct db_value saved_stack(struct saving *saving, stack_id stack);
void load_stacks(struct loading *loading);
stack_id loaded_stack(struct loading *loading, sqlite3_stmt *row, int column);

void save_processes(struct saving *saving);
void load_processes(struct loading *loading);

void save_operations(struct saving *saving);
void load_operations(struct loading *loading);

void save_samples(struct saving *saving);
void load_samples(struct loading *loading);

void save_heaps(struct saving *saving);
void load_heaps(struct loading *loading);

void save_code(struct saving *saving);
void load_code(struct loading *loading);

void save_benchmarks(struct saving *saving);
void load_benchmarks(struct loading *loading);
