#include "base/memory.h"

#include "base/system/interrupt.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void out_of_memory(void)
{
    fputs("sonde: out of memory\n", stderr);
    interrupt_clean_up();
    fflush(stderr); // sonde-mpi holds its messages.
    _exit(1);
}

// By default each thread's heap grows and shrinks a few pages at a time, which interrupts all the
// other threads. And once a large block has been freed, arrays of that size grow by copying.
void memory_expect_growth(void)
{
    enum {
        HEAP_STEP_BYTES = 16 << 20,
        MAPPED_BLOCK_BYTES = 2 << 20,
    };
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_BYTES);
}

static void *checked(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ?: 1, size));
}

void *xrealloc(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ?: 1, size));
}

void *xmalloc_dense(size_t count, size_t size)
{
    enum {
        HUGE_PAGE_BYTES = 2 << 20,
    };
    char *block = xrealloc(NULL, count, size);
    size_t skipped = -(uintptr_t)block % HUGE_PAGE_BYTES, bytes = count * size;
    if (bytes >= skipped + HUGE_PAGE_BYTES)
        madvise(block + skipped, (bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                MADV_HUGEPAGE);
    return block;
}

// calloc would leave fresh pages untouched. One that is then read first faults a second time when
// it is written, which interrupts every other thread.
void *xcalloc_dense(size_t count, size_t size)
{
    return memset(xmalloc_dense(count, size), 0, count * size);
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
