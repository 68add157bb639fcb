// Marks ranges in the way that its argument names.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(int ms)
{
    for (long long end = read_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000LL;
         read_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

static nvtxEventAttributes_t named(const char *text)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = text};
}

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    nvtxRangePushA("left open");
    return NULL;
}

static void use_every_form(void)
{
    printf("%d\n", nvtxRangePop());
    printf("%d\n", nvtxRangePushA("outer"));
    nvtxRangePushW(L"wide \u00e9\u4e16\U0001F600");
    nvtxMarkA("mark");
    nvtxRangePop();
    nvtxDomainHandle_t domain = nvtxDomainCreateA("db");
    nvtxEventAttributes_t attributes = named(NULL);
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "query");
    nvtxDomainRangePushEx(domain, &attributes);
    usleep(1000);
    nvtxRangePop(); // Of "outer", since each domain has its own stack.
    usleep(20000);
    nvtxDomainRangePop(nvtxDomainCreateW(L"db"));

    attributes = named("second");
    nvtxRangeId_t first = nvtxRangeStartA("first"), second = nvtxRangeStartEx(&attributes);
    nvtxRangeEnd(first);
    nvtxRangeEnd(first);
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &second);
    pthread_join(thread, NULL);

    char name[1000] = "";
    nvtxMarkA(memset(name, 'x', sizeof name - 1));
    nvtxMarkA(NULL);
    nvtxMarkA("GET https://ann:hunter2@shop.example/");
}

static void *mark_many(void *count)
{
    for (int i = 0; i < *(int *)count; i++) {
        nvtxRangePushA("pushed");
        nvtxRangeEnd(nvtxRangeStartA("started"));
        nvtxRangePop();
    }
    return NULL;
}

// More threads in turn than there are streams.
static void crowd(void)
{
    int many = 20000, one = 1;
    nvtxRangePushA("across the fork");
    pid_t child = fork();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, mark_many, &many);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    nvtxRangePop();
    if (!child)
        _exit(0);
    for (int i = 0; i < 4200; i++) {
        pthread_create(threads, NULL, mark_many, &one);
        pthread_join(threads[0], NULL);
    }
    waitpid(child, NULL, 0);
}

static void *resume_sonde(void *unused)
{
    usleep(800000);
    kill(getppid(), SIGCONT);
    return unused;
}

// The streams run out while sonde gets no turn, as on a busy machine.
static void outrun(void)
{
    int one = 1;
    pthread_t thread, resumer;
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 4200; i++) {
        if (i == 4000)
            pthread_create(&resumer, NULL, resume_sonde, NULL);
        pthread_create(&thread, NULL, mark_many, &one);
        pthread_join(thread, NULL);
    }
    pthread_join(resumer, NULL);
}

__attribute__((noinline)) static void compute(void)
{
    spin(120);
}

__attribute__((noinline)) static void back_off(void)
{
    usleep(200000);
    __asm__(""); // No tail call.
}

__attribute__((noinline)) static void *elsewhere(void *unused)
{
    spin(100);
    return unused;
}

// Prints, by CLOCK_MONOTONIC, when each request was surely not yet open, open, and closed.
static void serve(void)
{
    printf("%d\n", getpid());
    pthread_t thread;
    elsewhere(NULL);
    for (int request = 0; request < 50; request++) {
        if (request == 30)
            pthread_create(&thread, NULL, elsewhere, NULL);
        long long before = read_ns(CLOCK_MONOTONIC);
        nvtxRangePushA("request");
        long long start = read_ns(CLOCK_MONOTONIC);
        if (request == 30) {
            compute();
            back_off();
        }
        long long end = read_ns(CLOCK_MONOTONIC);
        nvtxRangePop();
        printf("%lld %lld %lld %lld\n", before, start, end, read_ns(CLOCK_MONOTONIC));
        usleep(1000);
    }
    pthread_join(thread, NULL);
}

// A range for each line of its input, which it echoes.
static void echo(void)
{
    for (char line[100]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        nvtxRangePushA(strtok(line, "\n"));
        nvtxRangePop();
        puts(line);
    }
}

static void crash(void)
{
    nvtxRangePushA("pushed");
    nvtxRangeStartA("started");
    usleep(50000);
    raise(SIGKILL);
}

static void name_each(void)
{
    for (int i = 0; i < 100007; i++) {
        char name[32];
        snprintf(name, sizeof name, "%d", i);
        nvtxMarkA(name);
    }
}

int main(int count, char **words)
{
    const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"forms", use_every_form}, {"crowd", crowd},     {"serve", serve},  {"echo", echo},
                {"crash", crash},          {"names", name_each}, {"outrun", outrun}};
    for (size_t i = 0; count > 1 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(words[1], ways[i].name) == 0)
            ways[i].run();
}
