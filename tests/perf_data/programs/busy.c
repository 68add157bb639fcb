// Spends CPU time in known places: inlined code, recursion, libc, the vdso, the kernel, a signal
// handler, a renamed thread, a forked child, and a child that runs argv[1].
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
// By the clock, so that a fast processor gives as many samples as a slow one.
#define FOR_A_WHILE for (long until = cpu_ms() + 17; cpu_ms() < until;)

static _Thread_local volatile unsigned long total;

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

INLINED void innermost(unsigned long i)
{
    total += i * i % 7;
}

INLINED void inner(unsigned long count)
{
    for (unsigned long i = 0; i < count; i++)
        innermost(i);
}

APART void spin(unsigned long count)
{
    inner(count);
    total++;
}

APART void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        FOR_A_WHILE spin(400000);
    total++;
}

APART void in_vdso(void)
{
    struct timespec now;
    for (int i = 0; i < 400000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

APART void in_kernel(void)
{
    for (int i = 0; i < 100000; i++)
        syscall(SYS_getppid);
}

APART void in_plt(void)
{
    for (int i = 0; i < 5000000; i++)
        total += (unsigned long)getpagesize();
}

APART void in_handler(int number)
{
    FOR_A_WHILE spin(400000);
    total += (unsigned long)number;
}

APART void *in_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "pool 2 worker");
    recurse(2);
    return unused;
}

int main(int count, char **words)
{
    recurse(5);
    in_vdso();
    in_kernel();
    in_plt();
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        recurse(1);
        _exit(0);
    }
    if (count > 1 && fork() == 0)
        _exit(execv(words[1], words + 1));
    while (wait(NULL) > 0)
        continue;
    return 0;
}
