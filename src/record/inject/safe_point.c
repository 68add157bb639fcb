#include "record/inject/safe_point.h"

#include "symbols/process/process_memory.h"
#include "symbols/unwind/registers.h"
#include "symbols/unwind/unwind.h"

#include <sys/resource.h>

enum {
    MAX_STACK_BYTES = 8 << 20,     // The usual limit.
    NEEDED_STACK_BYTES = 48 << 10, // For the saved registers and the loader.
};

void copy_stack(const struct held_thread *thread, struct text *stack)
{
    // A new thread's stack ends below its thread-local data.
    size_t most = min_size(thread->thread_pointer - thread->stack_pointer, MAX_STACK_BYTES);
    stack->count = 0;
    for (size_t got = MAX_PEEK_BYTES; got == MAX_PEEK_BYTES && stack->count < most;) {
        ARRAY_RESERVE(stack, MAX_PEEK_BYTES);
        got = peek_memory(thread->tid, thread->stack_pointer + stack->count, MAX_PEEK_BYTES,
                          stack->items + stack->count)
                  .size;
        stack->count += got;
    }
}

static bool first_stack_can_grow(pid_t pid, uint64_t used_bytes)
{
    struct rlimit limit = {.rlim_cur = MAX_STACK_BYTES}; // Stays, if it may not be asked for.
    prlimit(pid, RLIMIT_STACK, NULL, &limit);
    return used_bytes + NEEDED_STACK_BYTES <= limit.rlim_cur;
}

// A coroutine's stack or a signal handler's may be tiny, with other data right below. A thread's
// own is the process's first, or shares a mapping with its thread-local data. The first thread's
// data may share one with anything, unless it was forked from another thread and has its guard.
static bool has_stack_to_spare(const struct target *target, const struct held_thread *thread)
{
    uint64_t top = thread->stack_pointer;
    struct slice rest = text_slice(&target->maps), guards = rest;
    struct maps_line line = {0}, guard = {0};
    while (top - line.start >= line.size)
        if (!maps_next(&rest, "rw", &line))
            return false;
    if (slice_is(line.path, "[stack]"))
        return first_stack_can_grow(target->pid, line.start + line.size - top);
    while (guard.start + guard.size != line.start && maps_next(&guards, "---", &guard))
        continue;
    return (thread->tid != target->pid || guard.start + guard.size == line.start) &&
           thread->thread_pointer > top && thread->thread_pointer - line.start < line.size &&
           top - line.start >= NEEDED_STACK_BYTES;
}

static bool is_delicate(const struct target *target, const struct module *module)
{
    ARRAY_EACH(each, &target->delicate)
        if (*each == module)
            return true;
    return false;
}

// A handler may have interrupted anything.
static bool handles_signal(const code_list *frames)
{
    ARRAY_EACH(code, frames) {
        const struct unwind_rule *rule =
            code->module ? module_rule(code->module, code->offset, THIS_MACHINE) : NULL;
        if (rule && rule->signal)
            return true;
    }
    return false;
}

// The C library has no names for its allocator's inner functions, so none of its frames is trusted,
// but for those that start the thread, those of a call in which it sleeps, and a system call's
// wrapper. A thread that makes many calls is hardly ever stopped anywhere else.
static bool frames_are_safe(const struct target *target, const code_list *frames,
                            const struct held_thread *thread)
{
    bool is_asleep = thread_is_asleep(thread);
    size_t first = 0, end = frames->count;
    if (end && frames->items[0].module == target->libc && thread_has_finished_call(thread))
        first++;
    while (is_asleep && first < end && frames->items[first].module == target->libc)
        first++;
    // The first thread begins in the program's `_start`.
    if (end >= first + 2 && frames->items[end - 2].module == target->libc &&
        !is_delicate(target, frames->items[end - 1].module))
        end--;
    bool is_whole = end > first && frames->items[end - 1].module == target->libc;
    while (end > first && frames->items[end - 1].module == target->libc)
        end--;
    for (size_t i = first; i < end; i++)
        if (frames->items[i].module == target->libc || is_delicate(target, frames->items[i].module))
            return false;
    return end > first && (is_whole || is_asleep);
}

bool is_at_safe_point(const struct target *target, const struct held_thread *thread,
                      struct slice stack)
{
    if (!has_stack_to_spare(target, thread))
        return false;
    struct snapshot snapshot = thread_snapshot(thread);
    snapshot.stack = stack;
    SCOPED(array_deinit) code_list frames = {0};
    return unwind(&target->space, &snapshot, &frames) && !handles_signal(&frames) &&
           frames_are_safe(target, &frames, thread);
}
