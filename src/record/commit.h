// commit.h: the git commit that the current folder has checked out.
#pragma once

#include "base/child.h"
#include "model/events.h"

#include <signal.h>

// Sets the run's commit and branch, as far as they can be found. They are read from .git's files,
// which needs no git and costs a cluster's file system little.
void find_commit(struct run *run);

// Adds to a run its commit's time and whether tracked files differ from it, if git says so
// promptly. git works between `inquiry_start` and `inquiry_finish`. Zero it first.
struct inquiry {
    struct run *run; // NULL unless git is being asked.
    struct question {
        struct spawned git;
        int output;
    } time, changes;
    struct sigaction on_child; // As it was, for a repeated program to inherit.
};

void inquiry_start(struct inquiry *inquiry, struct run *run);
void inquiry_finish(struct inquiry *inquiry);
