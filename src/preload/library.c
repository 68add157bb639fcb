#include "preload/library.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int open_file(const char *path, int mode)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, mode | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

long read_file(int descriptor, void *into, size_t size)
{
    return syscall(SYS_read, descriptor, into, size);
}

void close_file(int descriptor)
{
    syscall(SYS_close, descriptor);
}

static void *map(size_t size, long flags, long descriptor)
{
    long address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, descriptor, 0L);
    return address == -1 ? NULL : pointer_to((uint64_t)address);
}

void *map_private(size_t size)
{
    return map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

void *map_shared(const char *variable, size_t size, size_t wanted)
{
    const char *path = getenv(variable);
    int descriptor = path ? open_file(path, O_RDWR) : -1;
    if (descriptor < 0)
        return NULL;
    // If sonde is gone, the path may by now be another program's file.
    bool ours = syscall(SYS_fcntl, descriptor, F_GET_SEALS) > 0 &&
                syscall(SYS_lseek, descriptor, 0L, SEEK_END) == (long)size;
    void *memory = ours ? map(wanted, MAP_SHARED, descriptor) : NULL;
    close_file(descriptor);
    if (memory)
        syscall(SYS_madvise, memory, wanted, MADV_DONTDUMP);
    return memory;
}

// Else a program built with AddressSanitizer refuses to start after any preloaded library.
EXPORTED const char *__asan_default_options(void) // NOLINT(bugprone-reserved-identifier)
{
    return "verify_asan_link_order=0";
}
