// runtime.h: what sonde knows of each language. Nothing outside this folder names one, but for the
// readers of a language's own file formats. A new language is a folder and a row in runtime.c.
#pragma once

#include "events/stacks/waits.h"

// What a native frame is to the runtime whose frames are being merged into its stack.
enum frame_role {
    ROLE_OTHER,       // An extension, a library, the kernel or an embedding program.
    ROLE_STARTUP,     // The C library, which is of no interest before the runtime's first frame.
    ROLE_INTERPRETER, // Its insides.
    ROLE_EVALUATOR,   // The one function of it that runs the runtime's frames.
    ROLE_SWITCH, // Of a coroutine library, which runs frames of the runtime on a stack of their
                 // own.
};

// A goroutine or an async function that waits, and so is on no thread's stack.
struct waiting_task {
    stack_id stack;       // 0 if there is none.
    enum awaited awaited; // If known, it overrides what the thread's system call suggests.
};

// The tasks that stand at a lock, although the program waits for them.
struct lock_queue {
    stack_id stack; // Of one of them.
    int64_t tasks;
};

// Reads the frames of another process's threads; see live.h. Each state serves one thread.
struct live_processes;
struct live_reader {
    void *(*create)(struct live_processes *processes);
    void (*destroy)(void *state);
    // `generation` changes when the process's code does. Without this, see task_finders.h.
    struct slice (*read_stack)(void *state, int pid, int tid, uint32_t generation);
    // The task that the program is waiting for while the thread is blocked. Optional.
    struct waiting_task (*read_waiting_task)(void *state, int pid, int tid, uint32_t generation,
                                             bool others_run);
    // For a runtime whose tasks leave their threads to wait for a lock. Optional.
    struct lock_queue (*read_lock_queue)(void *state, int pid);
};

// A version of a package, as it is installed.
struct release {
    atom name, version;
    atom folder; // That its files lie below, in the same way for every version; or 0.
};

// Only the first two members are required.
struct runtime {
    const char *language;
    const char *const *source_endings; // Up to a NULL.

    // Detection: whether a mapped file is the interpreter, or its library.
    bool (*is_interpreter)(struct slice path);

    // Frames.
    const struct live_reader *live_reader;
    const struct stack_reader *stack_reader; // See stack_reader.h.
    enum frame_role (*role_of)(const struct frame *native);
    // Whether this is where it, or one of its usual libraries, parks a thread that has no work.
    bool (*is_idle)(const struct frame *frame);
    // Whether an idle thread that sleeps here with a timeout does so for the timers of its tasks.
    bool (*keeps_timers)(const struct frame *frame);
    // What a thread that sleeps on a futex waits for, if that is the runtime's; else
    // AWAITS_UNKNOWN.
    enum awaited (*find_awaited)(stack_id native, stack_id merged);
    const char *expose_objects; // The setting that makes it take even small objects from malloc.
    // A pattern for the calls by which native code gets a counted reference to an existing object.
    const char *reference_takers;

    // Names. The first appends the readable form of one of its symbols, or returns false.
    bool (*tidy_symbol)(struct text *out, struct slice symbol);
    // The full name of the function `name` that holds `line` of `source`; or 0.
    atom (*qualify)(struct slice source, atom name, int64_t line);
    // What a user would call the work of one of its own functions, such as "import"; or NULL.
    const char *(*activity_of)(struct slice function);
    const char *collector_advice; // How to have its garbage collector run less often.
    bool blocks_are_indented;     // Its source has no braces around a function.

    // Where packages live: for an installed file, its path from there without any version; else 0.
    atom (*package_path)(struct slice path);
    // What an installed file belongs to. It has no name if that is not known. May read files.
    struct release (*release_of)(struct slice path);
    // Whether a frame of an installed program is the program's itself, and no dependency's.
    bool (*is_program_code)(const struct frame *frame);
    // For a program without source lines: whether a function is the standard library's, by its
    // name.
    bool (*is_library_function)(struct slice name);
};

// In a fixed order, ending in NULL.
const struct runtime *runtime_at(size_t index);

enum {
    RUNTIME_COUNT = 5,
};

// By the file's ending. NULL for C, C++, Fortran and all else that is plain native code.
const struct runtime *runtime_of_source(struct slice path);

// NULL if the file is no interpreter.
const struct runtime *runtime_of_interpreter(struct slice path);

// These ask each runtime in turn.
bool runtimes_tidy_symbol(struct text *out, struct slice symbol);
// Whether a blocked thread only waits for work. It says nothing of one that runs.
bool runtimes_stack_is_idle(stack_id stack);
bool runtimes_is_library_function(struct slice name);
bool runtimes_line_takes_reference(struct slice source_line);
const char *runtimes_activity_of(struct slice function);
atom runtimes_package_path(struct slice path);
// Also knows shared libraries that have a version in their name.
struct release runtimes_release_of(struct slice path);

// For NAME-VERSION, whose version starts at the first "-DIGITS.". Without one, it is all name.
struct release split_release(struct slice text);

// For the runtimes' own tables of names, which end in NULL.
bool name_is_any(struct slice name, const char *const *names);
bool name_starts_with_any(struct slice name, const char *const *prefixes);
