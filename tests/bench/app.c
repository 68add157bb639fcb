// test_causes.py puts faults into this program.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PIECE_BYTES 60000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *volatile kept;

static void *watchdog(void *unused)
{
    while (usleep(500) == 0)
        continue;
    return unused;
}

__attribute__((noinline)) static long compute(long rounds)
{
    volatile long sum = 1;
    for (long i = 0; i < rounds; i++)
        sum = sum * 3 % 1000003;
    return sum;
}

static long look_up(void)
{
    static long known;
    if (!known)
        known = compute(20000);
    return known;
}

static void load(void)
{
    static char piece[PIECE_BYTES];
    int file = open("/dev/zero", O_RDONLY);
    for (long size = 0; file >= 0 && size < 60000;)
        size += read(file, piece, sizeof piece);
    close(file);
}

static void remember(void)
{
    kept = calloc(1, 100);
}

static void fetch(void)
{
    usleep(1000);
}

static void *serve(void *unused)
{
    fetch();
    return unused;
}

static void serve_all(void)
{
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
}

int main(void)
{
    pthread_t idle;
    pthread_create(&idle, NULL, watchdog, &lock);
    load();
    remember();
    for (int i = 0; i < 1000; i++)
        look_up();
    serve_all();
    return 0;
}
