// preloading.h: gets the preloaded library into a launched program, and shares memory with it.
#pragma once

#include "record/collector.h"

#define PRELOADED_LIBRARY "libsonde-preload.so"

// Its real path, or 0 if it is not found.
atom preloaded_library(void);

struct shared_memory {
    void *bytes; // Zeroed.
    size_t size;
    int descriptor;
};

// The library finds the memory through the environment variable `variable`.
MUST_CHECK struct error *preload_with_memory(struct session *session, const char *variable,
                                             size_t size, struct shared_memory *memory_out);

void shared_memory_deinit(struct shared_memory *memory);

// Says why the library cannot get into the program at `path`, as far as its file shows.
MUST_CHECK struct error *check_preloadable(const char *path);
