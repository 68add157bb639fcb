// blame.h: which of the user's functions answers for a stack.
//
// That is the innermost one, unless its code is the same on both sides and a caller's changed near
// the call: a function that lost its cache answers for the work that it now asks for.
#pragma once

#include "analysis/bench/outline.h"

struct project_file {
    atom key;                // The path from the project's root.
    struct outline *outline; // NULL if there is no such file.
};

// The user's code on both sides.
struct project {
    atom_list roots; // Where its files were when they were profiled.
    atom folder;     // Where the benchmarks run, from the root; "" or ending in '/'.
    bool rootless;   // No profile has code under the roots, so all but the system's is the user's.
    atom_list changed_paths;
    bool compared; // Else `changed_paths` is not known.

    // Gives both versions of a file, or returns false.
    bool (*read)(const struct project *project, atom path, struct outline *outline_out);
    const void *context;

    MAP(struct project_file) files;
    MAP(struct known_frame) frames;
};

void project_deinit(struct project *project);

// NULL if there is no such file.
const struct outline *project_file(struct project *project, atom path);

// A function of the user's.
struct user_function {
    atom name, path; // The path is 0 without debugging information.
    int64_t line;
    const struct outline *outline; // With `definition`, NULL if its text was not found.
    const struct definition *definition;
    bool changed; // Its text, or a constant that it uses.
};

// All zero but for `program` if the stack has none of the user's code.
struct blame {
    struct user_function culprit;
    struct user_function caller; // The next one out that changed at its call, if there is one.
    atom inner;                  // The user's innermost function.
    atom library;      // What that called; without any, the innermost function that has a name.
    atom role;         // The user's outermost function in that thread.
    atom program;      // The process that the time was spent in, if the culprit only waited for it.
    bool own_thread;   // The stack's own thread is in the user's code, and not only a waiter's.
    bool in_library;   // It goes on below the user's code.
    bool in_allocator; // ... to get or free memory.
    bool in_kernel;
};

// `stack` may be one of a critical path.
struct blame find_blame(struct project *project, stack_id stack, enum side side);

// Whether any frame of `stack` is the user's.
bool stack_has_user_code(struct project *project, stack_id stack);

// A stretch of a file.
struct passage {
    const struct outline *outline;
    size_t first, last;
};

typedef ARRAY(struct passage) passage_list;

// Adds the function if its text changed, and the changed definitions that it names.
void find_changes_near(struct project *project, const struct user_function *function,
                       passage_list *passages);
