// ring_watchers.h: threads that take each perf sample the moment it is made, while a Python runs.
//
// A sample holds no Python frames, and they change within microseconds. So each CPU's buffer gets a
// thread on that CPU, which the kernel wakes for every sample. It preempts the sampled thread, and
// reads the frames while that stands still. Without a Python, no such thread is even started.
#pragma once

#include "record/perf_rings.h"

void ring_watchers_set(struct perf_rings *rings, bool on);

// Ends the threads.
void ring_watchers_stop(struct perf_rings *rings);
