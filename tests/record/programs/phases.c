// Programs whose wall time has known parts. Each prints how long its functions took, in seconds.
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

// These are macros, so that their time is their caller's.
#define SECONDS(clock)                                  \
    ({                                                  \
        struct timespec now;                            \
        clock_gettime(clock, &now);                     \
        (double)now.tv_sec + (double)now.tv_nsec / 1e9; \
    })

#define TIMED(function, ...)                                            \
    do {                                                                \
        double start = SECONDS(CLOCK_MONOTONIC);                        \
        function(__VA_ARGS__);                                          \
        printf("%s %f\n", #function, SECONDS(CLOCK_MONOTONIC) - start); \
        fflush(stdout);                                                 \
    } while (0)

static volatile unsigned long result;

// For so much CPU time.
#define COMPUTE(time)                                                  \
    for (double end = SECONDS(CLOCK_THREAD_CPUTIME_ID) + (time);       \
         SECONDS(CLOCK_THREAD_CPUTIME_ID) < end;) {                    \
        unsigned long value = result;                                  \
        for (int i = 0; i < 200000; i++)                               \
            value = value * 6364136223846793005UL + (value >> 29) + 1; \
        result = value;                                                \
    }

KEPT static void rank_offers(double time){COMPUTE(time)}

KEPT static void sort_offers(double time)
{
    result++;
    COMPUTE(time)
}

// Its buffer holds what earlier calls left on the stack, which must not pass for its callers.
KEPT static void take_nap(double time)
{
    volatile char buffer[2048];
    buffer[0] = 0;
    usleep((useconds_t)(time * 1e6));
    result += (unsigned long)buffer[0];
}

KEPT static void fetch_prices(int descriptor)
{
    char byte;
    result += (unsigned long)read(descriptor, &byte, 1);
}

KEPT static void poll_prices(int descriptor)
{
    result += (unsigned long)poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 500);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

KEPT static void *idle_worker(void *unused)
{
    pthread_mutex_lock(&lock);
    while (result != 1)
        pthread_cond_wait(&never, &lock);
    return unused;
}

KEPT static void *heartbeat(void *unused)
{
    while (result != 1)
        usleep(20000);
    return unused;
}

KEPT static void *background(void *unused)
{
    sort_offers(60);
    return unused;
}

static void *work(void *unused)
{
    TIMED(rank_offers, 0.4);
    TIMED(take_nap, 0.4);
    return unused;
}

KEPT static void update_table(void){COMPUTE(0.01)}

KEPT static void *contend(void *unused)
{
    for (int i = 0; i < 20; i++) {
        pthread_mutex_lock(&lock);
        update_table();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void start(int count, void *(*routine)(void *), pthread_t *threads)
{
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, routine, NULL);
}

KEPT static void write_bytes(void)
{
    int descriptor = open("/dev/null", O_WRONLY), zeros = open("/dev/zero", O_RDONLY);
    for (double end = SECONDS(CLOCK_THREAD_CPUTIME_ID) + 0.6;
         SECONDS(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (char i = 0, byte; i < 100; i++)
            result += (unsigned long)(read(zeros, &byte, 1) + write(descriptor, &byte, 1));
}

KEPT static void touch_pages(void)
{
    const size_t size = 1 << 20;
    for (double end = SECONDS(CLOCK_THREAD_CPUTIME_ID) + 0.6;
         SECONDS(CLOCK_THREAD_CPUTIME_ID) < end;) {
        volatile char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < size; at += 4096)
            pages[at] = 1;
        munmap((void *)pages, size);
    }
}

KEPT static void nap_often(void)
{
    for (int i = 0; i < 1500; i++) {
        usleep(300);
        result++;
    }
}

KEPT static void nap_in_turns(void)
{
    for (int i = 0; i < 10; i++)
        result += (unsigned long)poll(NULL, 0, 60);
}

static void *sleep_through_work(void *unused)
{
    TIMED(nap_in_turns);
    return unused;
}

static void *blink(void *unused)
{
    usleep(300);
    return unused;
}

KEPT static void start_brief_threads(void)
{
    for (int i = 0; i < 400; i++) {
        pthread_t thread;
        start(1, blink, &thread);
        pthread_join(thread, NULL);
    }
}

static void *make_calls(void *unused)
{
    write_bytes();
    return unused;
}

static void run_child(int polls)
{
    if (fork() == 0) {
        work(NULL);
        exit(0);
    }
    while (waitpid(-1, NULL, polls ? WNOHANG : 0) == 0)
        usleep(10000);
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    pthread_t threads[8];
    int ends[2];
    if (strcmp(mode, "plain") == 0) {
        work(NULL);
    } else if (strcmp(mode, "pool") == 0) {
        start(6, idle_worker, threads);
        start(1, heartbeat, threads);
        start(1, work, threads);
        pthread_join(threads[0], NULL);
    } else if (strcmp(mode, "child") == 0 || strcmp(mode, "polled") == 0) {
        run_child(mode[0] == 'p');
    } else if (strcmp(mode, "background") == 0) {
        start(1, background, threads);
        work(NULL);
    } else if (strcmp(mode, "joined") == 0) {
        start(1, background, threads);
        start(1, work, threads);
        pthread_join(threads[0], NULL);
    } else if (strcmp(mode, "sleepers") == 0) {
        start(1, heartbeat, threads);
        start(1, sleep_through_work, threads);
        pthread_join(threads[0], NULL);
    } else if (strcmp(mode, "input") == 0) {
        TIMED(fetch_prices, STDIN_FILENO);
    } else if (strcmp(mode, "socket") == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
        TIMED(poll_prices, ends[0]);
    } else if (strcmp(mode, "zombie") == 0) {
        if (fork() == 0)
            exit(0);
        TIMED(nap_in_turns);
    } else if (strcmp(mode, "naps") == 0) {
        TIMED(nap_often);
    } else if (strcmp(mode, "contend") == 0) {
        start(4, contend, threads);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    } else if (strcmp(mode, "serial") == 0) {
        start(4, idle_worker, threads);
        rank_offers(1.3);
    } else if (strcmp(mode, "calls") == 0) {
        write_bytes();
    } else if (strcmp(mode, "brief") == 0) {
        start_brief_threads();
        printf("cpu %f\n", SECONDS(CLOCK_PROCESS_CPUTIME_ID));
    } else if (strcmp(mode, "parallel_calls") == 0) {
        start(2, make_calls, threads);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("kernel %f\n", (double)usage.ru_stime.tv_sec + (double)usage.ru_stime.tv_usec / 1e6);
        printf("cpu %f\n", SECONDS(CLOCK_PROCESS_CPUTIME_ID));
    } else if (strcmp(mode, "faults") == 0) {
        touch_pages();
    } else if (strcmp(mode, "long") == 0) {
        rank_offers(2);
        sort_offers(1);
    }
    return 0;
}
