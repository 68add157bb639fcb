#include "record/memory.h"

#include <sys/uio.h>

enum {
    PAGE_BYTES = 4096, // The smallest there is.
};

// A read may stop only between two pieces, so each page is one.
struct slice peek_memory(pid_t tid, uint64_t address, size_t size, char *into)
{
    struct iovec here = {into, size}, pages[MAX_PEEK_BYTES / PAGE_BYTES + 1];
    size_t count = 0;
    for (uint64_t end = address + size; address < end; address += pages[count++].iov_len) {
        pages[count].iov_base = (void *)address; // NOLINT(performance-no-int-to-ptr)
        pages[count].iov_len = min_size(end - address, PAGE_BYTES - address % PAGE_BYTES);
    }
    ssize_t got = process_vm_readv(tid, &here, 1, pages, count, 0);
    return (struct slice){into, got < 0 ? 0 : (size_t)got};
}
