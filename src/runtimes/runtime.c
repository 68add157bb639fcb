#include "runtimes/runtime.h"
#include "base/text/pattern.h"

#include <ctype.h>

extern const struct runtime cpython_runtime, v8_runtime, jvm_runtime, go_runtime, rust_runtime;

static const struct runtime *const runtimes[] = {
    &cpython_runtime, &v8_runtime, &jvm_runtime, &go_runtime, &rust_runtime,
};
static_assert(COUNT_OF(runtimes) == RUNTIME_COUNT, "RUNTIME_COUNT is the length of the table");

const struct runtime *runtime_at(size_t index)
{
    return index < RUNTIME_COUNT ? runtimes[index] : NULL;
}

const struct runtime *runtime_of_source(struct slice path)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        for (const char *const *ending = runtimes[i]->source_endings; *ending; ending++)
            if (slice_ends_with(path, *ending))
                return runtimes[i];
    return NULL;
}

const struct runtime *runtime_of_interpreter(struct slice path)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (runtimes[i]->is_interpreter && runtimes[i]->is_interpreter(path))
            return runtimes[i];
    return NULL;
}

// gfortran calls the procedure `step` of the module `solver` __solver_MOD_step.
static bool tidy_fortran_symbol(struct text *out, struct slice symbol)
{
    struct slice name = slice_after_last(symbol, "_MOD_");
    size_t marks = strlen("__") + strlen("_MOD_");
    if (!name.size || !slice_starts_with(symbol, "__") || symbol.size <= name.size + marks)
        return false;
    text_printf(out, "%.*s::%.*s", (int)(symbol.size - name.size - marks),
                symbol.data + strlen("__"), (int)name.size, name.data);
    return true;
}

bool runtimes_tidy_symbol(struct text *out, struct slice symbol)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (runtimes[i]->tidy_symbol && runtimes[i]->tidy_symbol(out, symbol))
            return true;
    return tidy_fortran_symbol(out, symbol);
}

// The thread pools of C, C++ and Fortran programs.
static bool is_idle_native_pool(const struct frame *frame)
{
    return slice_starts_with(atom_slice(frame->function), "__kmp_fork_barrier");
}

static bool frame_is_idle(const struct frame *frame)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (runtimes[i]->is_idle && runtimes[i]->is_idle(frame))
            return true;
    return is_idle_native_pool(frame);
}

// Those libraries are mostly stripped. But a thread that one has started, and that waits without
// having left it, runs none of the program's work.
static bool stays_in_pool(stack_id stack)
{
    static const char *const system[] = {"libc.so", "libc-2.", "libpthread", "libstdc++", NULL};
    static const char *const pools[] = {"libgomp",           "libomp", "libiomp", "libopenblas",
                                        "libscipy_openblas", "libtbb", "libblis", NULL};
    bool is_in_pool = false;
    for (; stack; stack = stack_caller(stack)) {
        const struct frame *frame = frame_get(stack_leaf(stack));
        struct slice library = path_base_name(atom_slice(frame->module));
        if (name_starts_with_any(library, pools))
            is_in_pool = true;
        else if ((frame->module || frame->file) && !(frame->flags & FRAME_KERNEL) &&
                 !name_starts_with_any(library, system))
            return false;
    }
    return is_in_pool;
}

bool runtimes_stack_is_idle(stack_id stack)
{
    for (stack_id at = stack; at; at = stack_caller(at))
        if (frame_is_idle(frame_get(stack_leaf(at))))
            return true;
    return stays_in_pool(stack);
}

bool runtimes_line_takes_reference(struct slice source_line)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        const char *takers = runtime_at(i)->reference_takers;
        if (takers && text_matches(source_line, takers))
            return true;
    }
    return false;
}

bool runtimes_is_library_function(struct slice name)
{
    static const char *const native[] = {"std::", "__gnu_cxx::", "__cxxabiv1::", "_gfortran_",
                                         NULL};
    static const char *const start_and_end[] = {"_start",
                                                "_init",
                                                "_fini",
                                                "frame_dummy",
                                                "register_tm_clones",
                                                "deregister_tm_clones",
                                                "__do_global_dtors_aux",
                                                NULL};
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (runtimes[i]->is_library_function && runtimes[i]->is_library_function(name))
            return true;
    return name_starts_with_any(name, native) || name_is_any(name, start_and_end) ||
           slice_ends_with(name, "@plt");
}

const char *runtimes_activity_of(struct slice function)
{
    const char *activity = NULL;
    for (size_t i = 0; i < RUNTIME_COUNT && !activity; i++)
        if (runtimes[i]->activity_of)
            activity = runtimes[i]->activity_of(function);
    return activity;
}

atom runtimes_package_path(struct slice path)
{
    atom found = 0;
    for (size_t i = 0; i < RUNTIME_COUNT && !found; i++)
        if (runtimes[i]->package_path)
            found = runtimes[i]->package_path(path);
    return found;
}

struct release runtimes_release_of(struct slice path)
{
    struct release found = {0};
    for (size_t i = 0; i < RUNTIME_COUNT && !found.version; i++)
        if (runtimes[i]->release_of)
            found = runtimes[i]->release_of(path);
    struct slice name = path_base_name(path), version = slice_after_last(name, ".so.");
    if (found.version || !version.size)
        return found.version ? found : (struct release){0};
    name.size -= version.size + strlen(".so.");
    return (struct release){.name = atom_of(name), .version = atom_of(version)};
}

struct release split_release(struct slice text)
{
    for (size_t dash = 0; dash < text.size; dash++) {
        size_t end = dash + 1;
        while (text.data[dash] == '-' && end < text.size && isdigit((unsigned char)text.data[end]))
            end++;
        if (end > dash + 1 && end < text.size && text.data[end] == '.')
            return (struct release){.name = atom_of((struct slice){text.data, dash}),
                                    .version = atom_of(slice_from(text, dash + 1))};
    }
    return (struct release){.name = atom_of(text)};
}

bool name_is_any(struct slice name, const char *const *names)
{
    for (; *names; names++)
        if (slice_is(name, *names))
            return true;
    return false;
}

bool name_starts_with_any(struct slice name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (slice_starts_with(name, *prefixes))
            return true;
    return false;
}
