// files.h: which file a system call touches. A log names a file when it is opened, so each
// process's descriptors and working directory are followed from call to call.
#pragma once

#include "base/map.h"
#include "formats/strace/lines.h"

struct descriptor {
    int64_t key;
    atom name; // 0 if it is closed.
    bool is_file;
};

// What a process has open. Threads share one.
struct open_files {
    MAP(struct descriptor) descriptors;
    atom directory;
    size_t users;
};

// A copy of `original`, or an empty set for NULL, with one user.
struct open_files *open_files_create(const struct open_files *original);
void open_files_release(struct open_files *files);

// How a call's arguments name its file, and what it does to descriptors.
struct file_rule {
    const char *calls;
    int8_t descriptor, path, offset; // Arguments, from 1; 0 for none.
    enum {
        KEEPS,
        OPENS,
        CLOSES,
        CLOSES_RANGE,
        DUPLICATES,
        CONTROLS,
        CREATES,      // Something that is no file.
        CREATES_PAIR, // In the argument `offset`.
        ENTERS,
    } effect;
    const char *creates;
};

// NULL if the call has nothing to do with files.
const struct file_rule *file_rule_of(struct slice name);

// Sets the call's file and offset, and its kind if the file is a pipe, a socket or the like; then
// updates `files`. Returns false if the call uses a descriptor of which nothing is known.
bool follow_files(struct open_files *files, const struct file_rule *rule,
                  const struct outcome *outcome, struct text *scratch, struct call *call);
