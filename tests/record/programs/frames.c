// Allocates under every kind of frame that compilers make. With the argument "lost", the stacks
// are ones that no unwinder can follow.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define STEP __attribute__((weak, noinline)) // Weak, so that it is not cloned.

enum {
    STACK_BYTES = 256 << 10,
};

static void *volatile kept;

STEP void allocate(void)
{
    static size_t size = 1000;
    free(kept = malloc(++size));
    kept = NULL;
}

STEP void large(void)
{
    char room[100000];
    kept = room;
    allocate();
    kept = NULL;
}

STEP void variable(size_t size)
{
    kept = alloca(size);
    large();
    kept = NULL;
}

// GCC keeps this one's frame address in memory.
STEP void realigned(size_t size)
{
    _Alignas(256) char room[256];
    kept = room;
    kept = alloca(size);
    variable(size);
    kept = NULL;
}

static int compare(const void *a, const void *b)
{
    realigned(100);
    return *(const char *)a - *(const char *)b;
}

STEP void sorted(void)
{
    qsort((char[]){3, 1, 2}, 3, 1, compare);
    kept = NULL;
}

static void handle(int number)
{
    (void)number;
    sorted();
    kept = NULL;
}

STEP void signalled(int flags)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
    kept = NULL;
}

static void *new_stack(void)
{
    char *stack =
        mmap(NULL, 3 * (size_t)STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + STACK_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE);
    return stack + STACK_BYTES;
}

static void *everything(void *unused)
{
    sorted();
    signalled(0);
    sigaltstack(&(stack_t){new_stack(), 0, STACK_BYTES}, NULL);
    signalled(SA_ONSTACK);
    return unused;
}

// Code without unwinding rules, which calls with this in the frame pointer.
STEP void call_with(char *frame_pointer)
{
#ifdef __x86_64__
    // push %rbp; mov %rsi,%rbp; call *%rdi; pop %rbp; ret
    static const char code[] = "\x55\x48\x89\xf5\xff\xd7\x5d\xc3";
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void (*)(void), char *))memcpy(page, code, sizeof code))(allocate, frame_pointer);
#else
    kept = frame_pointer;
    allocate();
#endif
    kept = NULL;
}

static ucontext_t outside, inside;

static void coroutine(void)
{
    char *end = (char *)inside.uc_stack.ss_sp + STACK_BYTES;
    sorted();
    for (int offset = -17; offset <= 8; offset += 5)
        call_with(end + offset);
    call_with(NULL);
    call_with(MAP_FAILED);
}

int main(int count, char **words)
{
    (void)words;
    pthread_t thread;
    if (count == 1) {
        everything(NULL);
        pthread_create(&thread, NULL, everything, NULL);
        return pthread_join(thread, NULL);
    }
    getcontext(&inside);
    inside.uc_stack = (stack_t){new_stack(), 0, STACK_BYTES};
    inside.uc_link = &outside;
    makecontext(&inside, coroutine, 0);
    return swapcontext(&outside, &inside);
}
