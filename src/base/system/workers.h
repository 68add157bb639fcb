// workers.h: a team of threads in which those that run out of work help the others.
#pragma once

#include "base/macros.h"

enum {
    MAX_WORKERS = 1024,
};

// Takes pieces of work from `argument` until none is left. Several threads may run it at once.
typedef void work_function(void *argument);

// The processors this program may use.
int workers_available(void);

// Runs `work` on `count` threads, the caller among them, and returns when all are done.
void workers_run(int count, work_function *work, void *argument);

// Calls `task` for each index below `count`, on at most `threads` threads. They start in order.
typedef void task_function(void *argument, size_t index);
void workers_each(int threads, size_t count, task_function *task, void *argument);

// From inside `workers_run`: runs `work` here and on any worker that is or becomes idle, and
// returns when all have left it. Elsewhere it simply calls `work`.
void workers_share(work_function *work, void *argument);

// The calling thread's number in its team, from 0.
int worker_index(void);
