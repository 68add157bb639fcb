// Allocates in known ways, chosen by the first argument. Each size is used in one place only.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((weak, noinline)) // Weak, so that it is not cloned.
#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__ % 100 + 1))
#define PAGE ((size_t)4096)

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;
static long number;
static char **words;

STEP void *keep(void *block)
{
    return kept = block;
}

STEP char *map(void *at, size_t size, int flags)
{
    return keep(mmap(at, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
}

STEP void family(void)
{
    errno = EDOM;
    free(keep(malloc(101))); // The line of the first.
    free(keep(calloc(2, 51)));
    void *block = keep(realloc(keep(NULL), 103));
    CHECK(errno == EDOM);
    CHECK(!realloc(keep(block), too_much) && !keep(malloc(too_much)) && errno == ENOMEM);
    block = keep(realloc(block, 200104));
    CHECK(!realloc(block, 0)); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    CHECK(posix_memalign(&block, 3, 1) == EINVAL && posix_memalign(&block, 64, 105) == 0);
    free(block);
    free(keep(aligned_alloc(64, 128)));
    free(keep(memalign(64, 107)));
    free(keep(valloc(108)));
    free(keep(reallocarray(keep(NULL), 10, 11)));
    free(keep(NULL));
    keep(malloc(111));
}

STEP void ranges(void)
{
    free(keep(pvalloc(109)));
    char *range = map(NULL, 10 * PAGE, 0);
    munmap(range + 2 * PAGE, 3 * PAGE);
    CHECK(munmap(range + 1, PAGE) != 0 && map(NULL, too_much, 0) == MAP_FAILED);
    map(range + 9 * PAGE, PAGE, MAP_FIXED);
    range = map(NULL, 20 * PAGE, 0);
    CHECK(mremap(range, 20 * PAGE, too_much, MREMAP_MAYMOVE) == MAP_FAILED);
    keep(mremap(range, 20 * PAGE, 30 * PAGE, MREMAP_MAYMOVE));
}

static void in_threads(int count, void *(*routine)(void *), void (*meanwhile)(void))
{
    pthread_t threads[8];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, routine, NULL) == 0);
    if (meanwhile)
        meanwhile();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

// Blocks too large for a thread's cache, so that another thread gets their addresses at once.
static void *swap_blocks(void *unused)
{
    static _Atomic(void *) shared[4];
    pthread_setname_np(pthread_self(), "swapper");
    for (long i = 0; i < number; i++) {
        void *block = atomic_exchange(&shared[i % 4], malloc(1201));
        free(keep(realloc(block, 2402)));
        if (i % 64 == 0) // Even on one core, the threads take turns.
            usleep(1);
    }
    for (int i = 0; i < 4; i++)
        free(atomic_exchange(&shared[i], NULL));
    return unused;
}

static void swap(void)
{
    in_threads(4, swap_blocks, NULL);
}

static void *allocate_once(void *unused)
{
    free(keep(malloc(301)));
    return unused;
}

static void churn(void)
{
    for (long i = 0; i < number; i++)
        in_threads(1, allocate_once, NULL);
}

static atomic_bool forked;
static atomic_long busy_count;

static void *stay_busy(void *unused)
{
    for (; !forked; busy_count++, usleep(busy_count % 64 ? 0 : 100))
        free(keep(malloc(401)));
    return unused;
}

// Every other child is made without the C library's knowledge, and so may not use its allocator.
static void fork_often(void)
{
    void *inherited = keep(malloc(402));
    for (long i = 0; i < number; i++) {
        pid_t child = i % 2 ? (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) : fork();
        if (!child) {
            free(i % 2 ? NULL : inherited);
            keep(i % 2 ? map(NULL, 404, 0) : malloc(403));
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    forked = true;
}

static void forks(void)
{
    in_threads(2, stay_busy, fork_often);
    printf("%ld\n", busy_count);
}

static void execute(void)
{
    keep(malloc(501));
    execl(words[0], words[0], "family", NULL);
}

static void flood(void)
{
    for (long i = 0; i < number; i++)
        free(keep(malloc(601)));
    keep(malloc(602));
}

static void killed(void)
{
    flood();
    raise(SIGKILL);
}

// Floods once it is told to, and says so.
static void wait_and_flood(void)
{
    keep(malloc(603));
    CHECK(write(1, "ready\n", 6) == 6 && read(0, &(char){0}, 1) == 1);
    flood();
    CHECK(write(1, "done\n", 5) == 5);
}

// The second is loaded where the first was.
static void plugins(void)
{
    for (int i = 3; words[i]; i++) {
        void *plugin = dlopen(words[i], RTLD_NOW);
        CHECK(plugin && !dlerror());
        void (*enter)(size_t) = (void (*)(size_t))dlsym(plugin, "enter");
        enter(700 + (size_t)i);
        dlclose(plugin);
    }
}

static long long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

// Prints the times before and after each allocation.
static void timed(void)
{
    for (int i = 0; i < 30; i++) {
        long long before = now_us();
        keep(malloc(801));
        printf("%lld %lld\n", before, now_us());
        usleep((useconds_t)(i * i * 15));
    }
}

STEP void descend(long depth)
{
    if (depth)
        descend(depth - 1);
    keep(depth ? NULL : malloc(901));
}

static void deep(void)
{
    descend(number);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"family", family}, {"ranges", ranges},       {"swap", swap},
                 {"churn", churn},   {"forks", forks},         {"exec", execute},
                 {"killed", killed}, {"wait", wait_and_flood}, {"plugins", plugins},
                 {"timed", timed},   {"deep", deep},           {"flood", flood}};
    words = arguments;
    number = count > 2 ? strtol(words[2], NULL, 10) : 0;
    for (size_t i = 0; count > 1 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(words[1], modes[i].name) == 0)
            modes[i].run();
    return 0;
}
