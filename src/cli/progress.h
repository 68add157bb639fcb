// progress.h: one line on a terminal with how much has been read, the rate and the time left.
#pragma once

#include "load/read_files.h"

#include <pthread.h>

struct progress_display {
    struct progress progress;
    bool running, stopping;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stop;
};

// Shows nothing unless `wanted` and standard error is a terminal, nor for a short job.
void progress_start(struct progress_display *display, bool wanted);

// Erases the line.
void progress_stop(struct progress_display *display);
