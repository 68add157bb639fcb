// Spends 70%, 20% and 10% of its CPU time in three functions, by its own clock.
// Arguments: the milliseconds to spend, and optionally "thread" or "fork" to do it there.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

static volatile unsigned sum;
static long total_us;

static long now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int compare(const void *a, const void *b)
{
    for (int i = 0; i < 100000; i++)
        sum += i;
    return *(const int *)a - *(const int *)b;
}

// Through qsort, so that the stack crosses the C library. The CPU clock is read seldom, since each
// reading lets the kernel switch threads: on a busy machine this one would run between the ticks.
FUNCTION void burn_until(long until_us)
{
    for (long left_us; (left_us = until_us - now_us(CLOCK_THREAD_CPUTIME_ID)) > 0;)
        for (long end_us = now_us(CLOCK_MONOTONIC) + left_us; now_us(CLOCK_MONOTONIC) < end_us;)
            qsort((int[]){2, 1}, 2, sizeof(int), compare);
}

FUNCTION void seventy(long start_us)
{
    burn_until(start_us + total_us * 7 / 10);
    sum += 70;
}

FUNCTION void twenty(long start_us)
{
    burn_until(start_us + total_us * 9 / 10);
    sum += 20;
}

FUNCTION void ten(long start_us)
{
    burn_until(start_us + total_us);
    sum += 10;
}

FUNCTION void *work(void *unused)
{
    long start_us = now_us(CLOCK_THREAD_CPUTIME_ID);
    seventy(start_us);
    twenty(start_us);
    ten(start_us);
    return unused;
}

int main(int count, char **words)
{
    total_us = 1000 * strtol(words[1], NULL, 10);
    const char *where = count > 2 ? words[2] : "";
    pthread_t thread;
    if (strcmp(where, "thread") == 0)
        return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
    if (strcmp(where, "fork") == 0 && fork() > 0)
        return wait(NULL) < 0;
    work(NULL);
    return sum == 0;
}
