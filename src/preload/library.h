// library.h: what every part of the preloaded library needs.
//
// The library runs inside allocators and signal handlers. So it makes its own system calls: those
// of the C library may be cancellation points, or somebody's wrappers, ours included.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What the library puts in place of the C library's functions. All else is hidden.
#define EXPORTED __attribute__((visibility("default")))

// The function that ours stands in for.
#define NEXT(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

// Any other kind is allocated on first use.
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline, cold))

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

// Until the end of the scope, nothing changes the program's errno.
#define KEEP_ERRNO __attribute__((cleanup(restore_errno))) const int kept_errno = errno

static inline void *pointer_to(uint64_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

// The program must not find our failures. The first call takes the message, and the next frees it.
static inline void forget_dlerror(void)
{
    while (dlerror())
        ;
}

// These give -1 or NULL on failure.
int open_file(const char *path, int mode);
long read_file(int descriptor, void *into, size_t size);
void close_file(int descriptor);
void *map_private(size_t size);

// The first `wanted` of the `size` bytes that sonde shares under the path in this environment
// variable, or NULL.
void *map_shared(const char *variable, size_t size, size_t wanted);
