#include "runtimes/waits.h"

#include "runtimes/runtime.h"

enum {
    TELLING_FRAMES = 12,
};

// The kernel's functions where its frames are known, and else the C library's.
static const struct wait_name calls[] = {
    {.part = "futex", .awaited = AWAITS_THREAD},
    {.part = "nanosleep", .awaited = AWAITS_TIMER},
    {.part = "do_wait", .awaited = AWAITS_CHILD},
    {.part = "wait4", .awaited = AWAITS_CHILD},
    {.part = "waitid", .awaited = AWAITS_CHILD},
    {.part = "waitpid", .awaited = AWAITS_CHILD},
    {.part = "vfork", .awaited = AWAITS_CHILD},
    {.part = "kernel_clone", .awaited = AWAITS_CHILD},
    {.part = "pipe_read", .awaited = AWAITS_PIPE},
    {.part = "pipe_write", .awaited = AWAITS_PIPE},
    {.part = "io_schedule", .awaited = AWAITS_DISK},
    {.part = "fsync", .awaited = AWAITS_DISK},
    {.part = "fdatasync", .awaited = AWAITS_DISK},
    {.part = "page_fault", .awaited = AWAITS_DISK},
    {.part = "sock_", .awaited = AWAITS_NETWORK},
    {.part = "accept", .awaited = AWAITS_NETWORK},
    {.part = "connect", .awaited = AWAITS_NETWORK},
    {.part = "recv", .awaited = AWAITS_NETWORK},
    {.part = "tty_read", .awaited = AWAITS_TERMINAL},
    {.part = "sigsuspend", .awaited = AWAITS_SIGNAL},
    {.part = "sigtimedwait", .awaited = AWAITS_SIGNAL},
    {.part = "flock", .awaited = AWAITS_LOCK},
    {.part = "pthread_cond", .awaited = AWAITS_THREAD},
    {.part = "pthread_mutex", .awaited = AWAITS_THREAD},
    {.part = "join", .awaited = AWAITS_THREAD},
    {0},
};

static const struct wait_name locks[] = {
    {.part = "mutex_lock", .awaited = AWAITS_LOCK},
    {.part = "mutex_timedlock", .awaited = AWAITS_LOCK},
    {.part = "mutex_clocklock", .awaited = AWAITS_LOCK},
    {.part = "lll_lock_wait", .awaited = AWAITS_LOCK},
    {.part = "pthread_rwlock", .awaited = AWAITS_LOCK},
    {.part = "GOMP_critical", .awaited = AWAITS_LOCK},
    {.part = "__kmpc_critical", .awaited = AWAITS_LOCK},
    {.part = "omp_set_lock", .awaited = AWAITS_LOCK},
    {.part = "_contended", .awaited = AWAITS_LOCK},
    {.part = "lock_slow", .awaited = AWAITS_LOCK}, // Rust's, and parking_lot's.
    {0},
};

enum awaited frame_awaits(const struct frame *frame, const struct wait_name *names)
{
    for (; names->part; names++)
        if (slice_contains(atom_slice(frame->function), names->part))
            return names->awaited;
    return AWAITS_UNKNOWN;
}

bool is_c_library(struct slice module)
{
    struct slice name = path_base_name(module);
    return slice_starts_with(name, "libc.so") || slice_starts_with(name, "libc-2.") ||
           slice_starts_with(name, "libpthread");
}

const struct frame *c_library_caller(stack_id stack, bool *condition_out)
{
    *condition_out = false;
    for (; stack; stack = stack_caller(stack)) {
        const struct frame *frame = frame_get(stack_leaf(stack));
        if (!(frame->flags & FRAME_KERNEL) && !is_c_library(atom_slice(frame->module)))
            return frame;
        *condition_out |= slice_contains(atom_slice(frame->function), "pthread_cond");
    }
    return NULL;
}

// By the innermost frame that is listed.
static enum awaited search_stack(stack_id stack, const struct wait_name *names)
{
    enum awaited awaited = AWAITS_UNKNOWN;
    for (int looked = 0; stack && !awaited && looked < TELLING_FRAMES;
         stack = stack_caller(stack)) {
        const struct frame *frame = frame_get(stack_leaf(stack));
        awaited = frame_awaits(frame, names);
        looked += !(frame->flags & FRAME_KERNEL);
    }
    return awaited;
}

static bool keeps_timers(stack_id stack)
{
    for (; stack; stack = stack_caller(stack))
        for (size_t i = 0; i < RUNTIME_COUNT; i++)
            if (runtime_at(i)->keeps_timers &&
                runtime_at(i)->keeps_timers(frame_get(stack_leaf(stack))))
                return true;
    return false;
}

enum awaited find_awaited(stack_id native, stack_id merged, struct call_wait by_call)
{
    enum awaited awaited = by_call.awaited ?: search_stack(native, calls);
    if ((awaited == AWAITS_TIMER || by_call.has_timeout) && keeps_timers(merged))
        return AWAITS_TIMER;
    if (awaited != AWAITS_NETWORK && awaited != AWAITS_DISK && runtimes_stack_is_idle(merged))
        return AWAITS_WORK;
    if (awaited != AWAITS_THREAD || (by_call.awaited && !by_call.is_futex))
        return awaited;
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        enum awaited refined = runtime_at(i)->find_awaited
                                   ? runtime_at(i)->find_awaited(native, merged)
                                   : AWAITS_UNKNOWN;
        if (refined)
            return refined;
    }
    return search_stack(native, locks) ?: AWAITS_THREAD;
}
