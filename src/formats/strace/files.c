#include "formats/strace/files.h"

static const struct file_rule rules[] = {
    {"read write readv writev lseek _llseek fstat fstat64 fstatfs fstatfs64 fsync fdatasync syncfs "
     "sync_file_range ftruncate ftruncate64 fallocate flock getdents getdents64 fchmod fchown "
     "fgetxattr fsetxattr flistxattr fremovexattr fadvise64 readahead ioctl sendfile sendfile64 "
     "bind listen connect shutdown send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg "
     "getsockname getpeername getsockopt setsockopt",
     .descriptor = 1},
    {"pread64 pwrite64 preadv pwritev preadv2 pwritev2", .descriptor = 1, .offset = 4},
    {"copy_file_range splice", .descriptor = 3},
    {"mmap mmap2", .descriptor = 5},
    {"stat lstat stat64 lstat64 statfs statfs64 access readlink unlink rename link mkdir rmdir "
     "mknod chmod chown lchown truncate truncate64 utime utimes getxattr lgetxattr setxattr "
     "lsetxattr listxattr llistxattr removexattr execve",
     .path = 1},
    {"symlink", .path = 2},
    {"newfstatat fstatat64 statx faccessat faccessat2 readlinkat unlinkat renameat renameat2 "
     "linkat mkdirat mknodat fchmodat fchownat utimensat execveat",
     .descriptor = 1, .path = 2},
    {"symlinkat", .descriptor = 2, .path = 3},
    {"open creat", .path = 1, .effect = OPENS},
    {"openat openat2", .descriptor = 1, .path = 2, .effect = OPENS},
    {"close", .descriptor = 1, .effect = CLOSES},
    {"close_range", .effect = CLOSES_RANGE},
    {"dup dup2 dup3", .descriptor = 1, .effect = DUPLICATES},
    {"fcntl fcntl64", .descriptor = 1, .effect = CONTROLS},
    {"chdir", .path = 1, .effect = ENTERS},
    {"fchdir", .descriptor = 1, .effect = ENTERS},
    {"socket accept accept4", .effect = CREATES, .creates = "socket:"},
    {"eventfd eventfd2 epoll_create epoll_create1 timerfd_create signalfd signalfd4 inotify_init "
     "inotify_init1 fanotify_init pidfd_open perf_event_open userfaultfd io_uring_setup "
     "memfd_create",
     .effect = CREATES, .creates = "anon_inode:"},
    {"pipe pipe2", .offset = 1, .effect = CREATES_PAIR, .creates = "pipe:"},
    {"socketpair", .offset = 4, .effect = CREATES_PAIR, .creates = "socket:"},
};

const struct file_rule *file_rule_of(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (call_is_listed(rules[i].calls, name))
            return &rules[i];
    return NULL;
}

struct open_files *open_files_create(const struct open_files *original)
{
    struct open_files *files = xcalloc(1, sizeof *files);
    files->users = 1;
    if (!original)
        return files;
    files->directory = original->directory;
    ARRAY_EACH(descriptor, &original->descriptors)
        if (descriptor->name)
            *MAP_GET(&files->descriptors, &descriptor->key) = *descriptor;
    return files;
}

void open_files_release(struct open_files *files)
{
    if (!files || --files->users)
        return;
    map_deinit(&files->descriptors);
    free(files);
}

static void set_descriptor(struct open_files *files, int64_t number, struct descriptor to)
{
    to.key = number;
    if (number != UNKNOWN)
        *MAP_GET(&files->descriptors, &number) = to;
}

static struct descriptor from_note(struct slice note, struct text *scratch)
{
    text_clear(scratch);
    add_unescaped(scratch, note);
    struct slice name = text_slice(scratch);
    bool is_file = slice_starts_with(name, "/") && !slice_starts_with(name, "/memfd:");
    return (struct descriptor){0, atom_of(name), is_file};
}

// The descriptor that `text` starts with. `key` is its number; `name` is 0 if nothing is known.
static struct descriptor find_descriptor(struct open_files *files, struct slice text,
                                         struct text *scratch)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    struct slice note = descriptor_note(text);
    bool is_directory = slice_starts_with(text, "AT_FDCWD");
    int64_t number = take_number(&text);
    struct descriptor found = {.name = is_directory ? files->directory : 0, .is_file = true};
    const struct descriptor *known = note.data ? NULL : MAP_FIND(&files->descriptors, &number);
    if (note.data)
        found = from_note(note, scratch);
    else if (known && known->name)
        found = *known;
    else if (number >= 0 && number < (int64_t)COUNT_OF(standard))
        found.name = atom_of_string(standard[number]);
    if (is_directory)
        files->directory = found.name;
    found.key = number;
    return found;
}

// Takes a leading "." or ".." off `*path` and applies it to `*directory`, if it can. Else a walk up
// and down a tree, as `find` makes, would give ever longer names.
static bool take_dots(struct slice *directory, struct slice *path)
{
    struct slice rest = *path, part = {0};
    slice_split(&rest, '/', &part);
    const char *slash = memrchr(directory->data, '/', directory->size);
    struct slice last = slice_from(*directory, slash ? (size_t)(slash + 1 - directory->data) : 0);
    bool up = slice_is(part, "..") && last.size && !slice_is(last, "..") && !slice_is(last, ".");
    if (up)
        directory->size = slash ? (size_t)(slash - directory->data) ?: 1 : 0;
    if (!up && !slice_is(part, "."))
        return false;
    while (slice_starts_with(rest, "/"))
        rest = slice_from(rest, 1);
    *path = rest;
    return true;
}

// `text` starts with a quoted path. An empty one, or none, means `directory` itself.
static struct descriptor find_path(struct descriptor directory, struct slice text,
                                   struct text *scratch)
{
    if (!slice_starts_with(text, "\"") || slice_starts_with(text, "\"\""))
        return directory;
    text_clear(scratch);
    add_unescaped(scratch, slice_from(text, 1));
    struct slice path = text_slice(scratch), base = atom_slice(directory.name);
    if (slice_starts_with(path, "/") || slice_is(base, "."))
        base.size = 0;
    while (take_dots(&base, &path))
        continue;

    // The whole name is put together after the path, which must not move meanwhile.
    size_t skipped = scratch->count - path.size, start = scratch->count;
    ARRAY_RESERVE(scratch, base.size + path.size + 4);
    text_add(scratch, base.size || path.size ? base : slice_of("."));
    if (base.size && path.size && base.data[base.size - 1] != '/')
        text_add_char(scratch, '/');
    text_add(scratch, (struct slice){scratch->items + skipped, path.size});
    return (struct descriptor){UNKNOWN, atom_of(slice_from(text_slice(scratch), start)), true};
}

static struct slice argument(const struct outcome *outcome, int number)
{
    return number == 1 ? outcome->arguments : argument_at(outcome->arguments, number - 1);
}

static int64_t number_argument(const struct outcome *outcome, int number)
{
    struct slice text = argument(outcome, number);
    return take_number(&text);
}

static void create_pair(struct open_files *files, struct slice pair, struct descriptor created)
{
    for (int i = 0; i < 2 && slice_starts_with(pair, "["); i++) {
        struct slice text = argument_at(slice_from(pair, 1), i);
        set_descriptor(files, take_number(&text), created);
    }
}

static void close_descriptors(struct open_files *files, const struct outcome *outcome)
{
    uint64_t first = (uint64_t)number_argument(outcome, 1),
             last = (uint64_t)number_argument(outcome, 2);
    if (slice_contains(outcome->arguments, "CLOEXEC"))
        return;
    ARRAY_EACH(descriptor, &files->descriptors)
        if ((uint64_t)descriptor->key >= first && (uint64_t)descriptor->key <= last)
            descriptor->name = 0;
}

// Returns the call's file, which the result may name better than the arguments did.
static struct descriptor apply_effect(struct open_files *files, const struct file_rule *rule,
                                      const struct outcome *outcome, struct descriptor file,
                                      struct text *scratch)
{
    if (rule->creates)
        file = (struct descriptor){0, atom_of_string(rule->creates), false};
    switch (rule->effect) {
    case OPENS:
    case CREATES: {
        struct slice note = descriptor_note(outcome->result);
        file = note.data ? from_note(note, scratch) : file;
        set_descriptor(files, outcome->value, file);
        break;
    }
    case CONTROLS:
    case DUPLICATES:
        if (rule->effect == DUPLICATES || slice_starts_with(argument(outcome, 2), "F_DUPFD"))
            set_descriptor(files, outcome->value, file);
        break;
    case CLOSES:
        set_descriptor(files, file.key, (struct descriptor){0});
        break;
    case CLOSES_RANGE:
        close_descriptors(files, outcome);
        break;
    case CREATES_PAIR:
        create_pair(files, argument(outcome, rule->offset), file);
        break;
    case ENTERS:
        files->directory = file.name;
        break;
    case KEEPS:
        break;
    }
    return file;
}

bool follow_files(struct open_files *files, const struct file_rule *rule,
                  const struct outcome *outcome, struct text *scratch, struct call *call)
{
    struct descriptor file = {UNKNOWN, rule->path ? files->directory : 0, true};
    if (rule->descriptor)
        file = find_descriptor(files, argument(outcome, rule->descriptor), scratch);
    if (rule->path)
        file = find_path(file, argument(outcome, rule->path), scratch);
    if (rule->effect != KEEPS && !call->cost.failed)
        file = apply_effect(files, rule, outcome, file, scratch);
    if (rule->offset && rule->effect == KEEPS)
        call->cost.offset = number_argument(outcome, rule->offset);
    if (file.is_file)
        call->site.file = file.name;
    else if (call->site.kind <= KIND_SYNC)
        call->site.kind = KIND_IPC;
    return file.name || file.key == UNKNOWN;
}
