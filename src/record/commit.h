// commit.h: the git commit that the current folder has checked out.
// It is read from .git's files, so it needs no git and costs a cluster's file system little.
#pragma once

#include "model/events.h"

// Sets the run's commit and branch, as far as they can be found.
void find_commit(struct run *run);
