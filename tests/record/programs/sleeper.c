// Sleeps 10 ms fifty times, and prints how many nanoseconds that took by its own clock.
#include <stdio.h>
#include <time.h>

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static long nap(void)
{
    long start_ns = now_ns();
    nanosleep(&(struct timespec){0, 10000000}, NULL);
    return now_ns() - start_ns;
}

int main(void)
{
    long slept_ns = 0;
    for (int i = 0; i < 50; i++)
        slept_ns += nap();
    printf("%ld\n", slept_ns);
    return 0;
}
