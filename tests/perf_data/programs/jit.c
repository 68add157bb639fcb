// Runs a loop from anonymous memory, and names it in a map as JIT compilers do.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
static const unsigned loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0}; // subs x0, 1; b.ne; ret
#else
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; // dec %rdi; jnz; ret
#endif

int main(void)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = code == MAP_FAILED ? NULL : fopen(path, "w");
    if (!map)
        return 1;
    fprintf(map, "%lx %zx JS:*spin /app.js:1:13\n", (unsigned long)code, sizeof loop);
    fclose(map);
    puts(path);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    ((void (*)(long))code)(100000000);
    return 0;
}
