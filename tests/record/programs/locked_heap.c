// Preloaded into sonde, an allocator that fails in every forked child. So may a real one, whose
// lock another thread held at the fork.
#include <stdlib.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
// NOLINTEND(bugprone-reserved-identifier, cert-dcl*)

static pid_t owner;

__attribute__((constructor)) static void start(void)
{
    owner = getpid();
    unsetenv("LD_PRELOAD");
}

static void check(void)
{
    if (owner && getpid() != owner)
        abort();
}

void *malloc(size_t size)
{
    check();
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    check();
    return __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    check();
    return __libc_realloc(ptr, size);
}
