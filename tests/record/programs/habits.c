// Does one thing that a sampler inside a program could disturb, and fails if it was disturbed.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t signals;
static volatile double sum;

static void count(int number)
{
    (void)number;
    signals++;
}

static void repeat_for(long ms, double (*function)(double))
{
    struct timespec now;
    do {
        for (int i = 0; i < 20000; i++)
            sum += function(i);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < ms);
}

static double half(double value)
{
    return value / 2;
}

__attribute__((noinline)) static int burn(void *unused)
{
    (void)unused;
    repeat_for(200, half);
    return sum < 0;
}

static int wait_for_a_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int number = burn(NULL);
    kill(getpid(), SIGWINCH); // Of two pending signals, the lower number would come first.
    return sigwait(&all, &number) != 0 || number != SIGWINCH;
}

// Exits with the number of SIGTERMs that come within half a second of the first.
static int count_terminations(void)
{
    signal(SIGTERM, count);
    puts("ready");
    fflush(stdout);
    for (int left = 50; left; left -= signals > 0)
        usleep(10000);
    return signals;
}

int main(int word_count, char **words)
{
    const char *habit = word_count > 1 ? words[1] : "";
    thrd_t thread;
    static char small[2048];
    if (strcmp(habit, "handler") == 0)
        return signal(SIGURG, count) != SIG_DFL || burn(NULL) || raise(SIGURG) || signals != 1;
    if (strcmp(habit, "sigwait") == 0)
        return wait_for_a_signal();
    if (strcmp(habit, "altstack") == 0) {
        sigaltstack(&(stack_t){.ss_sp = small, .ss_size = sizeof small}, NULL);
        return burn(NULL) != 0;
    }
    if (strcmp(habit, "c11") == 0)
        return thrd_create(&thread, burn, NULL) || thrd_join(thread, NULL);
    if (strcmp(habit, "count") == 0)
        return count_terminations();
    repeat_for(15, (double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt"));
    return 0;
}
