// commit.h: the git commit that the current folder has checked out.
#pragma once

#include "model/events.h"

#include <pthread.h>
#include <signal.h>

// Sets the run's commit and branch, as far as they can be found. They are read from .git's files,
// which needs no git and costs a cluster's file system little.
void find_commit(struct run *run);

// A thread that adds to a run its commit's time and whether tracked files differ from it, if git
// says so promptly. Zero it first.
struct inquiry {
    bool started;
    pthread_t thread;
    sigset_t mask; // The caller's.
    struct sigaction on_child;
};

void inquiry_start(struct inquiry *inquiry, struct run *run);
void inquiry_finish(struct inquiry *inquiry);
