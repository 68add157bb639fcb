#include "record/procfs.h"

#include "base/clock.h"
#include "base/number.h"
#include "record/memory.h"
#include "record/registers.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct proc_path {
    char text[96];
};

static struct proc_path proc_path(pid_t pid, const char *name)
{
    struct proc_path path;
    if (pid)
        snprintf(path.text, sizeof path.text, "/proc/%d/%s", (int)pid, name);
    else
        snprintf(path.text, sizeof path.text, "/proc/%s", name);
    return path;
}

bool proc_read(pid_t pid, const char *name, struct text *text)
{
    text_clear(text);
    return read_regular_file(proc_path(pid, name).text, text) && text->count;
}

int64_t proc_field(const struct text *text, const char *key)
{
    for (struct slice rest = text_slice(text), line; slice_split(&rest, '\n', &line);)
        if (slice_starts_with(line, key))
            return strtoll(line.data + strlen(key), NULL, 10);
    return UNKNOWN;
}

bool proc_is_running(pid_t pid)
{
    SCOPED(text_deinit) struct text status = {0};
    return proc_read(pid, "status", &status) &&
           (!slice_contains(text_slice(&status), "State:\tZ") ||
            proc_field(&status, "Threads:") > 1);
}

// The entries of a folder whose names are numbers.
static pid_list numbered_entries(const char *folder)
{
    pid_list numbers = {0};
    DIR *entries = opendir(folder);
    int64_t number;
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (parse_digits(slice_of(entry->d_name), &number))
            ARRAY_PUSH(&numbers, (pid_t)number);
    if (entries)
        closedir(entries);
    return numbers;
}

pid_list proc_threads(pid_t pid)
{
    return numbered_entries(proc_path(pid, "task").text);
}

void proc_add_children(pid_t pid, pid_list *children)
{
    SCOPED(array_deinit) pid_list threads = proc_threads(pid);
    SCOPED(text_deinit) struct text text = {0};
    ARRAY_EACH(tid, &threads) {
        SCOPED(free_pointer) char *name = xasprintf("task/%d/children", (int)*tid);
        proc_read(pid, name, &text);
        int64_t child;
        for (struct slice rest = text_slice(&text), word; slice_split(&rest, ' ', &word);)
            if (parse_digits(word, &child))
                ARRAY_PUSH(children, (pid_t)child);
    }
}

// 0 if it cannot be read.
static atom read_link(pid_t pid, const char *name)
{
    char target[PATH_MAX];
    ssize_t size = readlink(proc_path(pid, name).text, target, sizeof target);
    return size > 0 ? atom_of((struct slice){target, (size_t)size}) : 0;
}

atom proc_executable(pid_t pid)
{
    return read_link(pid, "exe");
}

atom proc_command(pid_t pid)
{
    SCOPED(text_deinit) struct text words = {0};
    if (!proc_read(pid, "cmdline", &words))
        return 0;
    ARRAY_EACH(c, &words)
        *c = (char)(*c ?: ' ');
    return atom_of(slice_trim(text_slice(&words)));
}

static uint64_t take_number(struct slice *line, char separator, int base)
{
    struct slice digits = {0};
    return slice_split(line, separator, &digits) ? strtoull(digits.data, NULL, base) : 0;
}

bool proc_next_mapping(struct slice *maps, pid_t pid, struct perf_record *record_out)
{
    for (struct slice line, mode; maps->size && memchr(maps->data, '\n', maps->size);) {
        slice_split(maps, '\n', &line);
        struct perf_mapping mapping = {.start = take_number(&line, '-', 16), .executable = true};
        mapping.size = take_number(&line, ' ', 16) - mapping.start;
        if (!slice_split(&line, ' ', &mode) || !slice_contains(mode, "x"))
            continue;
        mapping.offset = take_number(&line, ' ', 16);
        unsigned major = (unsigned)take_number(&line, ':', 16);
        mapping.identity.device = makedev(major, (unsigned)take_number(&line, ' ', 16));
        mapping.identity.inode = take_number(&line, ' ', 10);
        mapping.path = slice_trim(line).size ? slice_trim(line) : slice_of("//anon");
        *record_out = (struct perf_record){PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, pid, pid,
                                           .mapping = mapping};
        return true;
    }
    return false;
}

void put_task(struct inbox *inbox, const struct perf_record *record)
{
    struct slice text = record->type == PERF_RECORD_COMM   ? record->name
                        : record->type == PERF_RECORD_MMAP ? record->mapping.path
                                                           : (struct slice){0};
    inbox_put(inbox, &(struct event){EVENT_TASK,
                                     record->pid,
                                     record->tid,
                                     (int64_t)record->time_ns,
                                     {BYTES_OF(*record), text}});
}

void put_fork(struct inbox *inbox, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
              int64_t at_ns)
{
    put_task(inbox, &(struct perf_record){PERF_RECORD_FORK, 0, pid, tid, (uint64_t)at_ns,
                                          .parent = {parent_pid, parent_tid}});
}

void put_name(struct inbox *inbox, pid_t pid, pid_t tid, struct slice name, bool executed,
              int64_t at_ns)
{
    put_task(inbox,
             &(struct perf_record){PERF_RECORD_COMM, executed ? PERF_RECORD_MISC_COMM_EXEC : 0, pid,
                                   tid, (uint64_t)at_ns, .name = name});
}

void put_mappings(struct inbox *inbox, pid_t pid, struct slice maps, int64_t at_ns)
{
    for (struct perf_record record; proc_next_mapping(&maps, pid, &record);) {
        record.time_ns = (uint64_t)at_ns;
        put_task(inbox, &record);
    }
}

void put_status(struct inbox *inbox, pid_t pid, int64_t status)
{
    inbox_put(inbox, &(struct event){EVENT_STATUS, pid, pid, monotonic_ns(), {BYTES_OF(status)}});
}

void put_current_name(struct inbox *inbox, pid_t pid, pid_t tid, bool executed, int64_t at_ns)
{
    SCOPED(text_deinit) struct text name = {0};
    if (proc_read(tid, "comm", &name))
        put_name(inbox, pid, tid, (struct slice){name.items, name.count - 1}, executed, at_ns);
}

void put_current_mappings(struct inbox *inbox, pid_t pid, int64_t at_ns)
{
    SCOPED(text_deinit) struct text maps = {0};
    if (proc_read(pid, "maps", &maps))
        put_mappings(inbox, pid, text_slice(&maps), at_ns);
}

// The file `syscall` ends in the stack pointer and the program counter, and has no other register.
void put_current_absence(struct inbox *inbox, pid_t pid, pid_t tid, int64_t at_ns)
{
    SCOPED(text_deinit) struct text text = {0};
    if (!proc_read(tid, "status", &text) || slice_contains(text_slice(&text), "State:\tR") ||
        slice_contains(text_slice(&text), "State:\tZ"))
        return;
    struct event event = {EVENT_LEAVES_CPU, pid, tid, at_ns};
    struct thread_registers registers = {0};
    SCOPED(free_pointer) char *stack = xmalloc(MAX_PEEK_BYTES);
    proc_read(tid, "syscall", &text);
    for (struct slice rest = text_slice(&text);
         slice_contains(text_slice(&text), " ") && rest.size;) {
        registers.values[STACK_POINTER] = registers.values[PROGRAM_COUNTER];
        registers.values[PROGRAM_COUNTER] = take_number(&rest, ' ', 16);
        event.parts[PART_REGISTERS] = BYTES_OF(registers);
    }
    event.parts[PART_STACK] =
        peek_memory(tid, registers.values[STACK_POINTER], MAX_PEEK_BYTES, stack);
    inbox_put(inbox, &event);
}

static void put_link(struct inbox *inbox, pid_t pid, const char *link, int64_t number,
                     int64_t at_ns)
{
    atom target = read_link(pid, link);
    if (target)
        inbox_put(inbox,
                  &(struct event){
                      EVENT_DESCRIPTOR, pid, pid, at_ns, {BYTES_OF(number), atom_slice(target)}});
}

void put_current_descriptors(struct inbox *inbox, pid_t pid, int64_t at_ns)
{
    put_link(inbox, pid, "cwd", AT_FDCWD, at_ns);
    SCOPED(array_deinit) pid_list descriptors = numbered_entries(proc_path(pid, "fd").text);
    ARRAY_EACH(number, &descriptors)
        put_link(inbox, pid, atom_text(atom_printf("fd/%d", (int)*number)), *number, at_ns);
}
