// stolen.h: takes the time that a host stole from a virtual machine out of its processes' CPU time.
//
// The counter of perf events runs on while the host has taken a core away. The scheduler's clock
// does not, and no samples come. But that clock can be read only while a process exists.
#pragma once

#include "record/digest/digest.h"

// Lowers `ended_ns` of the processes in `earlier` by at most `stolen_ns` in all, each by its share
// of the time for which only the counter vouches.
void discount_stolen_time(struct digest *digest);
