// kinds.h: what a call does, whichever tool saw it.
#pragma once

#include "base/text.h"

// In the order that views list them.
enum kind {
    KIND_READ,
    KIND_WRITE,
    KIND_METADATA,
    KIND_SYNC,
    KIND_PROCESS,
    KIND_IPC,
    KIND_OTHER,
    KIND_COUNT,
};

const char *kind_name(enum kind kind);

// KIND_COUNT if no kind has this name.
enum kind kind_named(const char *name);

// The kind of a POSIX or stdio function, or of a system call.
enum kind kind_of_call(struct slice name);
