#include "base/memory.h"

#include "base/system/interrupt.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HEAP_STEP_BYTES = 16 << 20,
    LARGE_BLOCK_BYTES = 2 << 20, // The usual size of a huge page.
};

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
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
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

// Huge pages save most page faults. All of the block's mapping must get them, or the kernel would
// split it, and could then no longer make it grow without a copy.
static void ask_for_huge_pages(void *block)
{
    size_t offset = (uintptr_t)block % (size_t)getpagesize();
    madvise((char *)block - offset, offset + malloc_usable_size(block), MADV_HUGEPAGE);
}

void *xrealloc(void *block, size_t count, size_t size)
{
    block = checked(reallocarray(block, count ?: 1, size));
    if (count * size >= LARGE_BLOCK_BYTES)
        ask_for_huge_pages(block);
    return block;
}

// calloc would leave fresh pages untouched. One that is then read first faults a second time when
// it is written, which interrupts every other thread.
void *xcalloc_dense(size_t count, size_t size)
{
    return memset(xrealloc(NULL, count, size), 0, count * size);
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
