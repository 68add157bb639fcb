// memory.h: allocation that succeeds or ends sonde with a message, so callers never check.
#pragma once

#include "base/macros.h"

#include <stdarg.h>
#include <stdlib.h>

__attribute__((noreturn)) void out_of_memory(void);

// Sets malloc up for threads that fill large tables. It holds for the rest of the process.
void memory_expect_growth(void);

__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
// These two are for blocks that will be used all over. A large one gets huge pages, if it can.
__attribute__((returns_nonnull)) void *xcalloc_dense(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xvasprintf(const char *format, va_list arguments);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *xasprintf(const char *format, ...);

// For `SCOPED(free_pointer) T *p`.
static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}
