// commit.h: the git commit that the current folder has checked out.
#pragma once

#include "model/events.h"

// Sets the run's commit and branch, as far as they can be found. They are read from .git's files,
// which needs no git and costs a cluster's file system little.
void find_commit(struct run *run);

// Adds the commit's time and whether tracked files differ from it, if git says so promptly.
void describe_checkout(struct run *run);
