// A preloaded malloc that writes each size, and the modules and offsets of its callers as libunwind
// finds them, to the file witness.txt.
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t size); // NOLINT(bugprone-reserved-identifier)

static _Thread_local int busy __attribute__((tls_model("initial-exec")));

static void testify(size_t size, void *const *returns, int depth)
{
    static int descriptor;
    static _Thread_local char line[1 << 15] __attribute__((tls_model("initial-exec")));
    descriptor = descriptor ?: open("witness.txt", O_WRONLY | O_CREAT | O_APPEND, 0600);
    char *at = line + sprintf(line, "%zu", size);
    for (int i = 0; i < depth; i++) {
        Dl_info info;
        struct link_map *object;
        if (dladdr1(returns[i], &info, (void **)&object, RTLD_DL_LINKMAP))
            at += sprintf(at, " %s:%lx", object->l_name, (size_t)returns[i] - object->l_addr);
    }
    *at++ = '\n';
    if (write(descriptor, line, (size_t)(at - line)) < 0)
        _exit(1);
}

void *malloc(size_t size)
{
    if (!busy++) {
        void *returns[256];
        testify(size, returns, unw_backtrace(returns, 256));
    }
    busy--;
    return __libc_malloc(size);
}
