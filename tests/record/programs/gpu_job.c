// Computes, and then waits in the driver that its argument names. It prints the CPU time of each.
#include "spin.h"

#include <dlfcn.h>
#include <stdio.h>

static FUNCTION load(void)
{
    double start_ms = thread_ms();
    SPIN(400);
    printf("load %f\n", (thread_ms() - start_ms) / 1e3);
}

static FUNCTION learn(void (*synchronize)(void))
{
    double start_ms = thread_ms();
    synchronize();
    printf("learn %f\n", (thread_ms() - start_ms) / 1e3);
}

int main(int count, char **words)
{
    void *driver = dlopen(words[count - 1], RTLD_NOW);
    if (!driver)
        return 1;
    load();
    learn((void (*)(void))dlsym(driver, "cuCtxSynchronize"));
    return 0;
}
