// Samples a program's threads from inside it, for machines that refuse perf events.
//
// Each thread has a timer on its own CPU clock. The handler only copies the registers and the top
// of the stack, and sonde unwinds them, so nothing here takes a lock or allocates. A failure turns
// sampling off; it never ends the program.
#include "preload/slots.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

// Ignored by default, so it does no harm to a program that resets its handlers.
#define SAMPLE_SIGNAL SIGURG

#define NS_PER_SECOND 1000000000

struct thread {
    const char *stack_low, *stack_high;
    timer_t timer;
    bool timed;
};

static struct shared_slots *shared;
static pthread_key_t thread_end;
static _Thread_local struct thread self __attribute__((tls_model("initial-exec")));

static struct slot *claim(enum slot_message message)
{
    for (int i = 0; i < SLOT_COUNT && shared->recording; i++) {
        unsigned char state = SLOT_FREE;
        if (shared->states[i] != state ||
            !atomic_compare_exchange_strong(&shared->states[i], &state, SLOT_CLAIMED))
            continue;
        struct slot *slot = &shared->slots[i];
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        slot->message = message;
        slot->pid = getpid();
        slot->tid = gettid();
        slot->parent_pid = message == MESSAGE_SAMPLE ? 0 : getppid();
        slot->at_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
        slot->size = 0;
        prctl(PR_GET_NAME, slot->thread_name);
        return slot;
    }
    shared->lost++;
    return NULL;
}

static void send_slot(const struct slot *slot)
{
    if (slot)
        shared->states[slot - shared->slots] = SLOT_FULL;
}

static const char *stack_pointer(const mcontext_t *machine)
{
#ifdef __x86_64__
    return (const char *)machine->gregs[REG_RSP]; // NOLINT(performance-no-int-to-ptr)
#else
    return (const char *)machine->sp;
#endif
}

static void take_sample(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_TIMER)
        return;
    int saved_errno = errno;
    struct slot *slot = claim(MESSAGE_SAMPLE);
    if (slot) {
        slot->periods = 1 + info->si_overrun;
        slot->machine = ((ucontext_t *)context)->uc_mcontext;
        // On a stack of its own making, such as a coroutine's, nothing says where the end is.
        const char *top = stack_pointer(&slot->machine);
        if (top >= self.stack_low && top < self.stack_high) {
            size_t size = (size_t)(self.stack_high - top);
            slot->size = size < SLOT_BYTES ? (uint32_t)size : SLOT_BYTES;
            // A sanitizer's memcpy would object to reading other functions' frames.
            for (uint32_t i = 0; i < slot->size / sizeof(long); i++)
                ((volatile long *)slot->bytes)[i] = ((const long *)top)[i];
        }
        send_slot(slot);
    }
    errno = saved_errno;
}

static void start_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event._sigev_un._tid = gettid();
    struct timespec period = {shared->period_ns / NS_PER_SECOND, shared->period_ns % NS_PER_SECOND};
    self.timed = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &self.timer) == 0;
    if (!self.timed ||
        timer_settime(self.timer, 0, &(struct itimerspec){period, period}, NULL) != 0)
        shared->lost++;
}

static void stop_timer(void *unused)
{
    (void)unused;
    if (self.timed)
        timer_delete(self.timer);
    self.timed = false;
}

static void start_thread(void)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        if (pthread_attr_getstack(&attributes, &low, &size) == 0)
            self = (struct thread){low, (char *)low + size};
        pthread_attr_destroy(&attributes);
    }
    // Libraries often start their threads with every signal blocked.
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SAMPLE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    pthread_setspecific(thread_end, &self);
    start_timer();
}

static void after_fork(void)
{
    int saved_errno = errno;
    send_slot(claim(MESSAGE_FORKED));
    start_timer();
    errno = saved_errno;
}

static void send_maps(void)
{
    struct slot *slot = claim(MESSAGE_EXECUTED);
    int descriptor = slot ? open("/proc/self/maps", O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor >= 0) {
        for (ssize_t got;
             (got = read(descriptor, slot->bytes + slot->size, SLOT_BYTES - slot->size)) > 0;)
            slot->size += (uint32_t)got;
        close(descriptor);
    }
    send_slot(slot);
}

static void start_process(void)
{
    int saved_errno = errno;
    const char *path = getenv(SLOTS_VARIABLE);
    int descriptor = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (descriptor >= 0) {
        // If sonde is gone, the path may by now be another program's file.
        bool ours = fcntl(descriptor, F_GET_SEALS) > 0 &&
                    lseek(descriptor, 0, SEEK_END) == (off_t)sizeof *shared;
        void *memory =
            ours ? mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                 : MAP_FAILED;
        close(descriptor);
        if (memory != MAP_FAILED && pthread_key_create(&thread_end, stop_timer) == 0)
            shared = memory;
    }
    if (shared) {
        struct sigaction action = {.sa_sigaction = take_sample,
                                   .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
        sigfillset(&action.sa_mask); // A handler that jumps away would leave the slot claimed.
        sigaction(SAMPLE_SIGNAL, &action, NULL);
        pthread_atfork(NULL, NULL, after_fork);
        send_maps();
        start_thread();
    }
    errno = saved_errno;
}

// Another library's constructor may start a thread before ours has run.
__attribute__((constructor)) static void start_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_process);
}

struct launch {
    void *(*routine)(void *);
    void *argument;
};

static void *run_thread(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    free(argument);
    start_thread();
    return launch.routine(launch.argument);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument)
{
    start_once();
    typeof(pthread_create) *create = (typeof(pthread_create) *)dlsym(RTLD_NEXT, "pthread_create");
    struct launch *launch = shared ? malloc(sizeof *launch) : NULL;
    if (!launch)
        return create(thread, attributes, routine, argument);
    *launch = (struct launch){routine, argument};
    int failure = create(thread, attributes, run_thread, launch);
    if (failure)
        free(launch);
    return failure;
}
