// Samples a program's threads from inside it, for machines that refuse perf events.
//
// Each thread has a timer on its own CPU clock. The handler only copies the registers and the top
// of the stack, and sonde unwinds them, so nothing here takes a lock or allocates. A failure turns
// sampling off; it never ends the program.
#include "preload/heap.h"
#include "preload/interpreter.h"
#include "preload/signals.h"
#include "preload/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000

struct thread {
    const char *stack_low, *stack_high;
    timer_t timer;
    bool timed;
};

static struct shared_slots *shared;
static pthread_key_t thread_end;
static int64_t born_ns; // When this process told sonde of its fork or exec.
static THREAD_LOCAL struct thread self;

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
        if (message == MESSAGE_FORKED || message == MESSAGE_EXECUTED)
            born_ns = slot->at_ns;
        else if (message == MESSAGE_MAPPED)
            slot->at_ns = born_ns + 1;
        slot->size = slot->python_size = 0;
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

static bool read_carefully(void *slot, uint64_t address, size_t size, void *into)
{
    return process_vm_readv(((struct slot *)slot)->tid, &(struct iovec){into, size}, 1,
                            &(struct iovec){pointer_to(address), size}, 1, 0) == (ssize_t)size;
}

// The signal may come while the interpreter changes its frames, so the kernel does the reading.
static void add_python_frames(struct slot *slot)
{
    struct python python = {interpreter.layout, interpreter.code_type, read_carefully, slot};
    size_t depth = python_walk(&python, interpreter_thread_state(), slot->frames);
    for (size_t i = 0; i < depth && slot->python_size + sizeof slot->place <= SLOT_BYTES; i++) {
        python_describe(&python, &slot->frames[i], &slot->place);
        for (size_t at = 0; at < python_place_size(&slot->place); at++)
            ((volatile char *)slot->python)[slot->python_size++] = ((char *)&slot->place)[at];
    }
}

static void take_sample(const siginfo_t *info, const ucontext_t *context)
{
    KEEP_ERRNO;
    struct slot *slot = claim(MESSAGE_SAMPLE);
    if (slot) {
        slot->periods = 1 + info->si_overrun;
        slot->machine = context->uc_mcontext;
        // On a stack of its own making, such as a coroutine's, nothing says where the end is.
        const char *top = stack_pointer(&slot->machine);
        if (top >= self.stack_low && top < self.stack_high) {
            size_t size = (size_t)(self.stack_high - top);
            slot->size = size < SLOT_BYTES ? (uint32_t)size : SLOT_BYTES;
            // A sanitizer's memcpy would object to reading other functions' frames.
            for (uint32_t i = 0; i < slot->size / sizeof(long); i++)
                ((volatile long *)slot->bytes)[i] = ((const long *)top)[i];
        }
        if (interpreter.layout)
            add_python_frames(slot);
        send_slot(slot);
    }
}

static void start_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SAMPLE_SIGNAL,
                             .sigev_value.sival_ptr = SAMPLE_MARK};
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
    signals_unblock();
    pthread_setspecific(thread_end, &self);
    start_timer();
}

static void after_fork(void)
{
    KEEP_ERRNO;
    send_slot(claim(MESSAGE_FORKED));
    start_timer();
}

static void send_maps(enum slot_message message)
{
    struct slot *slot = claim(message);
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
    KEEP_ERRNO;
    struct shared_slots *memory = map_shared(SLOTS_VARIABLE, sizeof *shared, sizeof *shared);
    if (!memory || pthread_key_create(&thread_end, stop_timer) != 0)
        return;
    shared = memory;
    signals_take_over(take_sample);
    UNRECORDED;
    pthread_atfork(NULL, NULL, after_fork);
    if (!interpreter_find())
        shared->unknown_pythons++;
    send_maps(MESSAGE_EXECUTED);
    start_thread();
}

// Another library's constructor may start a thread before ours has run.
__attribute__((constructor)) static void start_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_process);
}

// sonde looks for libraries that were loaded later, but a short process is gone by then.
__attribute__((destructor)) static void end_process(void)
{
    if (shared)
        send_maps(MESSAGE_MAPPED);
}

struct launch {
    void *(*routine)(void *);
    thrd_start_t c11_routine;
    void *argument;
};

static struct launch enter_thread(void *argument)
{
    UNRECORDED;
    struct launch launch = *(struct launch *)argument;
    free(argument);
    start_thread();
    return launch;
}

static void *run_thread(void *argument)
{
    struct launch launch = enter_thread(argument);
    return launch.routine(launch.argument);
}

static int run_c11_thread(void *argument)
{
    struct launch launch = enter_thread(argument);
    return launch.c11_routine(launch.argument);
}

// NULL if the thread is not to be sampled.
static struct launch *prepare_launch(struct launch launch)
{
    start_once();
    UNRECORDED;
    struct launch *copy = shared ? malloc(sizeof *copy) : NULL;
    if (copy)
        *copy = launch;
    return copy;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    struct launch *launch = prepare_launch((struct launch){routine, NULL, argument});
    int failure =
        NEXT(pthread_create)(thread, attributes, launch ? run_thread : routine, launch ?: argument);
    if (failure)
        free(launch);
    return failure;
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct launch *launch = prepare_launch((struct launch){NULL, routine, argument});
    int result = NEXT(thrd_create)(thread, launch ? run_c11_thread : routine, launch ?: argument);
    if (result != thrd_success)
        free(launch);
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
