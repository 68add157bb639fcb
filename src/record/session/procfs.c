#include "record/session/procfs.h"

#include "base/system/clock.h"
#include "base/text/number.h"
#include "record/shared/footprint.h"
#include "symbols/process/mapped_files.h"
#include "symbols/process/process_memory.h"
#include "symbols/unwind/registers.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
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
    return read_and_close(open(proc_path(pid, name).text, O_RDONLY | O_CLOEXEC), text) &&
           text->count;
}

int64_t proc_field(const struct text *text, const char *key)
{
    for (struct slice rest = text_slice(text), line; slice_split(&rest, '\n', &line);)
        if (slice_starts_with(line, key))
            return strtoll(line.data + strlen(key), NULL, 10);
    return UNKNOWN;
}

struct io_counts proc_io_counts(pid_t pid)
{
    SCOPED(text_deinit) struct text text = {0};
    if (!proc_read(pid, "io", &text))
        return (struct io_counts){0};
    return (struct io_counts){.calls = proc_field(&text, "syscr:") + proc_field(&text, "syscw:"),
                              .bytes = proc_field(&text, "rchar:") + proc_field(&text, "wchar:")};
}

int64_t proc_stolen_ns(void)
{
    enum {
        STEAL_COLUMN = 8,
    };
    SCOPED(text_deinit) struct text text = {0};
    if (!proc_read(0, "stat", &text) || !slice_starts_with(text_slice(&text), "cpu"))
        return 0;
    char *at = text.items + strlen("cpu");
    int64_t ticks = 0;
    for (int column = 0; column < STEAL_COLUMN; column++)
        ticks = strtoll(at, &at, 10);
    return ticks * (SECOND / sysconf(_SC_CLK_TCK));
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

void proc_add_thread_children(pid_t tid, pid_list *children)
{
    SCOPED(free_pointer) char *name = xasprintf("task/%d/children", (int)tid);
    SCOPED(text_deinit) struct text text = {0};
    proc_read(tid, name, &text);
    int64_t child;
    for (struct slice rest = text_slice(&text), word; slice_split(&rest, ' ', &word);)
        if (parse_digits(word, &child))
            ARRAY_PUSH(children, (pid_t)child);
}

void proc_add_children(pid_t pid, pid_list *children)
{
    SCOPED(array_deinit) pid_list threads = proc_threads(pid);
    ARRAY_EACH(tid, &threads)
        proc_add_thread_children(*tid, children);
}

bool proc_is_descendant(pid_t pid, pid_t ancestor)
{
    SCOPED(text_deinit) struct text status = {0};
    while (pid > 0 && pid != ancestor && proc_read(pid, "status", &status))
        pid = (pid_t)proc_field(&status, "PPid:");
    return pid == ancestor;
}

// 0 if it cannot be read.
static atom read_link(pid_t pid, const char *name)
{
    char target[PATH_MAX];
    ssize_t size = readlink(proc_path(pid, name).text, target, sizeof target);
    return size > 0 ? atom_of((struct slice){target, (size_t)size}) : 0;
}

atom proc_folder(pid_t pid)
{
    return read_link(living_thread(pid), "cwd");
}

atom proc_executable(pid_t pid)
{
    return read_link(living_thread(pid), "exe");
}

atom proc_command(pid_t pid)
{
    SCOPED(text_deinit) struct text words = {0};
    if (!proc_read(living_thread(pid), "cmdline", &words))
        return 0;
    ARRAY_EACH(c, &words)
        *c = (char)(*c ?: ' ');
    return atom_of(slice_trim(text_slice(&words)));
}

bool proc_next_mapping(struct slice *maps, pid_t pid, struct perf_record *record_out)
{
    struct maps_line line;
    if (!maps_next_code(maps, &line))
        return false;
    *record_out = (struct perf_record){
        .type = PERF_RECORD_MMAP,
        .misc = PERF_RECORD_MISC_USER,
        .pid = pid,
        .tid = pid,
        .mapping =
            {
                .start = line.start,
                .size = line.size,
                .offset = line.offset,
                .path = line.path.size ? line.path : slice_of("//anon"),
                .identity = {.device = line.device, .inode = line.inode},
                .executable = true,
            },
    };
    return true;
}

int pin_mapping(pid_t pid, const struct perf_mapping *mapping)
{
    return pin_mapped_file(
        &(struct mapped_file){.pid = pid, .path = atom_of(mapping->path), .start = mapping->start});
}

void put_task(struct inbox *inbox, const struct perf_record *record)
{
    struct task_event task = {.record = *record, .pinned = -1};
    struct slice text = {0};
    if (record->type == PERF_RECORD_COMM)
        text = record->name;
    if (record->type == PERF_RECORD_MMAP) {
        text = record->mapping.path;
        task.pinned = pin_mapping(record->pid, &record->mapping);
    }
    inbox_put(inbox, &(struct observation){
                         .type = EVENT_TASK,
                         .pid = record->pid,
                         .tid = record->tid,
                         .at_ns = (int64_t)record->time_ns,
                         .parts = {BYTES_OF(task), text},
                     });
}

void put_fork(struct inbox *inbox, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
              int64_t at_ns)
{
    put_task(inbox, &(struct perf_record){
                        .type = PERF_RECORD_FORK,
                        .misc = 0,
                        .pid = pid,
                        .tid = tid,
                        .time_ns = (uint64_t)at_ns,
                        .parent = {.pid = parent_pid, .tid = parent_tid},
                    });
}

void put_name(struct inbox *inbox, pid_t pid, pid_t tid, struct slice name, bool executed,
              int64_t at_ns)
{
    put_task(inbox, &(struct perf_record){
                        .type = PERF_RECORD_COMM,
                        .misc = executed ? PERF_RECORD_MISC_COMM_EXEC : 0,
                        .pid = pid,
                        .tid = tid,
                        .time_ns = (uint64_t)at_ns,
                        .name = name,
                    });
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
    inbox_put(inbox, &(struct observation){
                         .type = EVENT_STATUS,
                         .pid = pid,
                         .tid = pid,
                         .at_ns = monotonic_ns(),
                         .parts = {BYTES_OF(status)},
                     });
}

void put_detail(struct inbox *inbox, enum event_type type, pid_t pid, struct slice detail)
{
    inbox_put(
        inbox,
        &(struct observation){
            .type = type, .pid = pid, .tid = pid, .at_ns = monotonic_ns(), .parts = {detail}});
}

void put_missed(struct inbox *inbox, pid_t pid, enum loss_id why, struct slice program)
{
    inbox_put(inbox, &(struct observation){.type = EVENT_MISSED,
                                           .pid = pid,
                                           .tid = pid,
                                           .at_ns = monotonic_ns(),
                                           .parts = {BYTES_OF(why), program}});
}

// The CPU clock of a process can be read until it has been reaped.
void put_current_usage(struct inbox *inbox, pid_t pid, enum usage_moment moment)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return;
    SCOPED(text_deinit) struct text status = {0};
    proc_read(living_thread(pid), "status", &status);
    int64_t peak_kb = proc_field(&status, "VmHWM:");
    struct usage_event usage = {.moment = moment,
                                .cpu_ns = used.tv_sec * SECOND + used.tv_nsec,
                                .threads = proc_field(&status, "Threads:"),
                                .peak_rss_bytes = peak_kb == UNKNOWN ? UNKNOWN : 1024 * peak_kb,
                                .rss_bytes = 1024 * max_i64(proc_field(&status, "VmRSS:"), 0),
                                .anonymous_bytes =
                                    1024 * max_i64(proc_field(&status, "RssAnon:"), 0)};
    put_detail(inbox, EVENT_USAGE, pid, BYTES_OF(usage));
}

void put_current_footprint(struct inbox *inbox, pid_t pid)
{
    SCOPED(text_deinit) struct text text = {0};
    if (!proc_read(living_thread(pid), "smaps", &text))
        return;
    struct footprint_reader reader = {0};
    for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));)
        footprint_take_line(&reader, line);
    put_detail(inbox, EVENT_FOOTPRINT, pid, BYTES_OF(reader.sums));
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
    if (proc_read(living_thread(pid), "maps", &maps))
        put_mappings(inbox, pid, text_slice(&maps), at_ns);
}

// The file `syscall` ends in the stack pointer and the program counter, and has no other register.
void put_current_absence(struct inbox *inbox, pid_t pid, pid_t tid, int64_t at_ns)
{
    SCOPED(text_deinit) struct text text = {0};
    if (!proc_read(tid, "status", &text) || slice_contains(text_slice(&text), "State:\tR") ||
        slice_contains(text_slice(&text), "State:\tZ"))
        return;
    struct observation event = {.type = EVENT_LEAVES_CPU, .pid = pid, .tid = tid, .at_ns = at_ns};
    struct thread_registers registers = {0};
    SCOPED(free_pointer) char *stack = xmalloc(MAX_PEEK_BYTES);
    proc_read(tid, "syscall", &text);
    for (struct slice rest = text_slice(&text);
         slice_contains(text_slice(&text), " ") && rest.size;) {
        registers.values[STACK_POINTER] = registers.values[PROGRAM_COUNTER];
        struct slice word = {0};
        slice_split(&rest, ' ', &word);
        registers.values[PROGRAM_COUNTER] = strtoull(word.data, NULL, 16);
        event.parts[PART_REGISTERS] = BYTES_OF(registers);
    }
    event.parts[PART_STACK] =
        peek_memory(tid, registers.values[STACK_POINTER], MAX_PEEK_BYTES, stack);
    inbox_put(inbox, &event);
}

static void put_link(struct inbox *inbox, pid_t pid, const char *link, int64_t number,
                     int64_t at_ns)
{
    atom target = read_link(living_thread(pid), link);
    if (target)
        inbox_put(inbox, &(struct observation){
                             .type = EVENT_DESCRIPTOR,
                             .pid = pid,
                             .tid = pid,
                             .at_ns = at_ns,
                             .parts = {BYTES_OF(number), atom_slice(target)},
                         });
}

void put_current_descriptors(struct inbox *inbox, pid_t pid, int64_t at_ns)
{
    put_link(inbox, pid, "cwd", AT_FDCWD, at_ns);
    SCOPED(array_deinit)
    pid_list descriptors = numbered_entries(proc_path(living_thread(pid), "fd").text);
    ARRAY_EACH(number, &descriptors)
        put_link(inbox, pid, atom_text(atom_printf("fd/%d", (int)*number)), *number, at_ns);
}
