// own_code.h: which code is the user's own. That is source under the repository or the working
// folder; where a program has no sources there, it is the main executable or script.
#pragma once

#include "events/events.h"

// Whether a package manager put the file there, even inside a project.
bool path_is_installed(struct slice path);
// Whether it belongs to the operating system or a compiler.
bool path_is_system(struct slice path);
// The part of `path` below `folder`. Its `data` is NULL if it does not lie there.
struct slice path_below(struct slice path, atom folder);

struct own_code {
    atom root;          // 0 if the run does not say, so that any source may be the user's.
    atom script_folder; // Of the script that an interpreter was given, or 0.
    atom executable;    // 0 for an interpreter.
};

// Whether it only starts the user's program and waits for it.
bool process_is_wrapper(const struct process_facts *process);

// `root` is that of the run, and `main` its first process that is no wrapper, or NULL.
struct own_code own_code_of(atom root, const struct process_facts *main);
bool frame_is_own(const struct own_code *own, const struct frame *frame);
// The part of the stack that ends in its innermost own frame, or 0.
stack_id own_part(const struct own_code *own, stack_id stack);

// Likewise, but of frames with names. The code of a stripped shell that starts the program has
// none.
stack_id named_own_part(const struct own_code *own, stack_id stack);

// For a stack without own code: its innermost frame in the language of a runtime; else the
// innermost that is neither the kernel's nor, if there is another, the C library's; or NULL.
const struct frame *find_foreign_frame(stack_id stack);
