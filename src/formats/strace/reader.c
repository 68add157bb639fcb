// Turns the lines of an strace log into calls. Every line can depend on those before it, through
// descriptors and unfinished calls, so one thread reads a file.
#include "base/arena.h"
#include "base/units.h"
#include "formats/strace/summary.h"
#include "formats/strace/tracees.h"
#include "input/chunks.h"

#include <signal.h>

#define DAY (SECOND * 3600 * 24)

enum {
    CALLS_AT_A_TIME = 256,
};

struct syscall {
    atom name;
    uint8_t kind;
    bool counts_bytes, starts_task, executes, returns_tid;
    const struct file_rule *files;
};

struct syscall_entry {
    atom key;
    const struct syscall *syscall;
};

struct reading {
    const struct source *source;
    struct tracees tracees;
    struct call_summary summary;
    MAP(struct syscall_entry) syscalls;
    struct arena arena;
    atom category;

    uint64_t line;
    bool unterminated; // The file ends in this line, without a newline.
    bool has_calls;
    bool timed, prefixed; // The last call had a duration; the last line had a time.
    int64_t now_ns, day_ns;
    struct task *interrupted; // Its pending call goes on in a line without a prefix.

    ARRAY(struct call) calls;
    ARRAY(frame_id) frames; // Of the last call, innermost first.
    bool takes_frames;
    struct text scratch;
};

static void line_loss(const struct reading *reading, enum severity severity, const char *reason)
{
    source_loss(reading->source, severity, reason, "line", reading->line);
}

static const struct syscall *syscall_named(struct reading *reading, struct slice text)
{
    atom name = atom_of(text);
    struct syscall_entry *entry = MAP_GET(&reading->syscalls, &name);
    if (!entry->syscall) {
        struct syscall *syscall = arena_alloc(&reading->arena, sizeof *syscall);
        *syscall = (struct syscall){name,
                                    (uint8_t)kind_of_call(text),
                                    call_returns_bytes(text),
                                    call_is_listed("clone clone3 fork vfork", text),
                                    slice_is(text, "execve"),
                                    call_is_listed("set_tid_address getpid", text),
                                    file_rule_of(text)};
        entry->syscall = syscall;
    }
    return entry->syscall;
}

static void end_frames(struct reading *reading)
{
    while (reading->frames.count) {
        stack_id *stack = &ARRAY_LAST(&reading->calls)->site.stack;
        *stack = stack_push(*stack, reading->frames.items[--reading->frames.count]);
    }
    reading->takes_frames = false;
}

static void push_calls(struct reading *reading)
{
    struct sink *sink = source_sink(reading->source);
    sink->calls(sink, reading->calls.items, reading->calls.count);
    reading->calls.count = 0;
}

// The calls not yet pushed can still be given the id that their task has just learnt.
static void name_calls(struct reading *reading)
{
    int64_t id = reading->tracees.named->tid;
    ARRAY_EACH(call, &reading->calls) {
        call->site.pid = call->site.pid == UNKNOWN ? id : call->site.pid;
        call->site.tid = call->site.tid == UNKNOWN ? id : call->site.tid;
    }
    reading->tracees.named = NULL;
}

static void note_command(struct reading *reading, struct task *task, atom path,
                         struct slice arguments)
{
    struct slice words = argument_at(arguments, 1);
    text_clear(&reading->scratch);
    for (words = slice_from(words, words.size > 0); slice_starts_with(words, "\"");) {
        if (reading->scratch.count)
            text_add_char(&reading->scratch, ' ');
        add_unescaped(&reading->scratch, slice_from(words, 1));
        words = slice_from(words, min_size(argument_at(words, 0).size + 2, words.size));
    }
    task->executable = path;
    task->command = reading->scratch.count ? atom_of(text_slice(&reading->scratch)) : 0;
}

static void add_call(struct reading *reading, struct task *task, const struct syscall *syscall,
                     int64_t start_ns, const struct outcome *outcome)
{
    if (syscall->returns_tid)
        tracees_name(&reading->tracees, task, outcome->value);
    if (reading->tracees.named)
        name_calls(reading);
    if (reading->calls.count >= CALLS_AT_A_TIME)
        push_calls(reading);
    bool failed = outcome->error.size;
    struct call *call = ARRAY_ADD(&reading->calls);
    *call = (struct call){
        {.category = reading->category,
         .name = syscall->name,
         .error = failed ? atom_of(outcome->error) : 0,
         .kind = syscall->kind,
         .pid = task->pid,
         .tid = task->tid},
        start_ns,
        {outcome->duration_ns, syscall->counts_bytes ? outcome->value : UNKNOWN, UNKNOWN, failed},
    };
    reading->has_calls = reading->takes_frames = true;
    reading->timed = outcome->duration_ns != UNKNOWN;
    if (syscall->files &&
        !follow_files(task->files, syscall->files, outcome, &reading->scratch, call) &&
        call->cost.bytes > 0 && call->site.kind <= KIND_WRITE &&
        (reading->source->needs & NEED_FILES))
        line_loss(reading, LOSS_WARNING,
                  "a read or write counts as file I/O, though the log does not show what its "
                  "descriptor is; strace -y would");
    if (syscall->starts_task && outcome->value > 0)
        tracees_start(&reading->tracees, task, outcome->value, outcome->arguments);
    if (syscall->executes && !failed && outcome->arguments.size)
        note_command(reading, task, call->site.file, outcome->arguments);
}

// Forgets a call that will not return. `strace -c` does not count these either.
static void abandon(struct reading *reading, struct task *task)
{
    struct pending_call *pending = &task->pending;
    if (reading->interrupted == task)
        reading->interrupted = NULL;
    if (!pending->syscall)
        return;
    const char *reason = atom_text(atom_printf("a call of %s never returned, and is not counted",
                                               atom_text(pending->syscall->name)));
    if (pending->broken)
        reason = reading->unterminated ? "the last line is cut short"
                                       : "a line that is cut short was skipped";
    source_loss(reading->source, pending->broken ? LOSS_DAMAGE : LOSS_REPAIRED, reason, "line",
                pending->line);
    pending->syscall = NULL;
}

static void begin(struct reading *reading, struct task *task, const struct syscall *syscall,
                  int64_t start_ns)
{
    abandon(reading, task);
    task->pending = (struct pending_call){syscall, task->pending.arguments, start_ns, reading->line,
                                          syscall->starts_task};
    text_clear(&task->pending.arguments);
}

// Adds the next part of the task's pending call.
static void go_on(struct reading *reading, struct task *task, struct outcome *outcome)
{
    struct pending_call *pending = &task->pending;
    if (pending->arguments.count < MAX_RECORD_BYTES)
        text_add(&pending->arguments, outcome->arguments);
    pending->broken = outcome->ending == ENDING_NONE;
    if (pending->broken || reading->interrupted == task)
        reading->interrupted = pending->broken ? task : NULL;
    if (outcome->ending == ENDING_RETURNED) {
        outcome->arguments = text_slice(&pending->arguments);
        add_call(reading, task, pending->syscall, pending->start_ns, outcome);
    }
    if (outcome->ending == ENDING_NO_RETURN)
        abandon(reading, task);
    if (outcome->ending == ENDING_RETURNED || outcome->ending == ENDING_PID_CHANGED)
        pending->syscall = NULL;
}

static void end_task(struct reading *reading, struct task *task, int64_t exit_status)
{
    if (reading->tracees.named)
        name_calls(reading);
    abandon(reading, task);
    tracees_end(&reading->tracees, task, exit_status);
}

// As a shell reports it.
static int64_t status_of_signal(struct slice text)
{
    struct slice name = {0};
    slice_split(&text, ' ', &name);
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && slice_is(name, sigabbrev_np(number)))
            return 128 + number;
    return UNKNOWN;
}

static bool take_words(struct slice *text, const char *words)
{
    bool found = slice_starts_with(*text, words);
    *text = slice_from(*text, found ? strlen(words) : 0);
    return found;
}

static void read_exit(struct reading *reading, struct task *task, struct slice text)
{
    if (take_words(&text, "exited with ")) {
        end_task(reading, task, take_number(&text));
    } else if (take_words(&text, "killed by SIG")) {
        end_task(reading, task, status_of_signal(text));
    } else if (take_words(&text, "superseded by execve in pid ")) {
        // The thread that called execve goes on under the id of its leader.
        struct task *thread = tracees_live(&reading->tracees, take_number(&text));
        if (!thread || thread == task)
            return;
        abandon(reading, task);
        struct pending_call call = thread->pending;
        thread->pending = task->pending;
        task->pending = call;
        end_task(reading, thread, UNKNOWN);
    }
}

static int64_t line_time(struct reading *reading, const struct line *line)
{
    if (line->clock == CLOCK_NONE)
        return NO_TIME;
    int64_t at_ns = line->time_ns;
    if (line->clock == CLOCK_OF_DAY && at_ns + reading->day_ns < reading->now_ns - DAY / 2)
        reading->day_ns += DAY;
    if (line->clock != CLOCK_EPOCH)
        at_ns = add_capped(at_ns, line->clock == CLOCK_OF_DAY ? reading->day_ns : reading->now_ns);
    return reading->now_ns = min_i64(at_ns, MAX_TIME_NS);
}

static void read_body(struct reading *reading, const struct line *line, struct outcome *outcome)
{
    int64_t at_ns = line_time(reading, line);
    struct task *task = tracees_find(&reading->tracees, line->tid, line->body == BODY_RESUMED);
    task->has_lines = true;
    if (line->comm.size)
        task->comm = atom_of(line->comm);
    if (line->body == BODY_EXIT)
        read_exit(reading, task, line->rest);
    if (line->body == BODY_EXIT || line->body == BODY_SIGNAL)
        return;
    const struct syscall *syscall = syscall_named(reading, line->name);
    if (line->body == BODY_CALL && outcome->ending == ENDING_RETURNED && !syscall->starts_task &&
        !task->pending.syscall) {
        add_call(reading, task, syscall, at_ns, outcome);
        return;
    }
    if (line->body == BODY_CALL) {
        begin(reading, task, syscall, at_ns);
    } else if (task->pending.syscall != syscall) {
        // It began in another file, or before the part that was kept.
        begin(reading, task, syscall,
              at_ns == NO_TIME ? at_ns : at_ns - max_i64(outcome->duration_ns, 0));
        outcome->arguments.size = 0;
    }
    go_on(reading, task, outcome);
}

// " > /lib/libc.so.6(write+0x10) [0xf8350]"
static void read_frame(struct reading *reading, struct slice text)
{
    struct slice module = {0};
    slice_split(&text, '(', &module);
    const char *plus = memrchr(text.data, '+', text.size);
    struct frame frame = {plus ? atom_of((struct slice){text.data, (size_t)(plus - text.data)}) : 0,
                          .module = atom_of(module)};
    frame.function = atom_slice(frame.function).size ? frame.function : 0;
    if (reading->takes_frames && reading->frames.count < MAX_STACK_FRAMES)
        ARRAY_PUSH(&reading->frames, frame_of(&frame));
}

// Cuts "/usr/bin/strace: Process 7 attached" off the end of a line, wherever that has got to.
static bool take_message(struct reading *reading, struct slice *text)
{
    const char *found = memmem(text->data, text->size, ": Process ", strlen(": Process "));
    if (!found)
        return false;
    struct slice rest = slice_from(*text, (size_t)(found - text->data) + strlen(": Process "));
    int64_t tid = take_number(&rest);
    if (slice_starts_with(rest, " attached"))
        tracees_announce(&reading->tracees, tid);
    else if (!slice_starts_with(rest, " detached"))
        return false;
    text->size = (size_t)(found - text->data);
    while (text->size && !strchr(" ,()[]{}\"|=", text->data[text->size - 1]) &&
           (text->data[text->size - 1] < 'A' || text->data[text->size - 1] > 'Z'))
        text->size--;
    return true;
}

static void read_line(struct reading *reading, struct slice text);

static void read_foreign(struct reading *reading, struct slice text)
{
    if (!slice_trim(text).size)
        return;
    if (reading->interrupted) {
        struct outcome outcome;
        strace_parse_outcome(text, &outcome);
        go_on(reading, reading->interrupted, &outcome);
        return;
    }
    const char *prefix = memmem(text.data + 1, text.size - 1, "[pid ", strlen("[pid "));
    struct line line = {0};
    struct slice rest = prefix ? slice_from(text, (size_t)(prefix - text.data)) : text;
    strace_parse_line(rest, &line);
    if (prefix && line.body != BODY_FOREIGN)
        read_line(reading, rest);
    else if (call_summary_add(&reading->summary, text) || slice_contains(text, "strace: ") ||
             slice_contains(text, "[ Process PID="))
        return;
    else if (reading->unterminated && reading->has_calls)
        line_loss(reading, LOSS_DAMAGE, "the last line is cut short");
    else if (line.clock == CLOCK_EPOCH ||
             (line.tid != UNKNOWN && tracees_live(&reading->tracees, line.tid)))
        line_loss(reading, LOSS_DAMAGE, "a line that is not in strace's syntax was skipped");
    else
        line_loss(reading, LOSS_WARNING,
                  "a line that strace did not write was skipped; strace -o FILE keeps the "
                  "program's output apart");
}

static void parse(struct slice text, struct line *line_out, struct outcome *outcome_out)
{
    strace_parse_line(text, line_out);
    *outcome_out = (struct outcome){0};
    if (line_out->body == BODY_CALL || line_out->body == BODY_RESUMED)
        strace_parse_outcome(line_out->rest, outcome_out);
}

// The program's own output can look like the start of a call.
static bool is_stray(const struct reading *reading, const struct line *line,
                     const struct outcome *outcome)
{
    bool bare = line->tid == UNKNOWN && line->clock == CLOCK_NONE;
    return line->body == BODY_FOREIGN ||
           (line->body == BODY_CALL && bare &&
            (reading->prefixed || (outcome->ending == ENDING_NONE && reading->interrupted)));
}

static void read_line(struct reading *reading, struct slice text)
{
    if (slice_starts_with(text, " > ")) {
        read_frame(reading, slice_from(text, 3));
        return;
    }
    if (slice_starts_with(text, " | ") || slice_starts_with(text, " * "))
        return; // A hex dump.
    end_frames(reading);
    struct line line;
    struct outcome outcome;
    parse(text, &line, &outcome);
    if (outcome.ending == ENDING_NONE && take_message(reading, &text))
        parse(text, &line, &outcome);
    if (reading->unterminated && reading->timed && outcome.ending == ENDING_RETURNED &&
        outcome.duration_ns == UNKNOWN)
        outcome.ending = ENDING_NONE;
    if (is_stray(reading, &line, &outcome)) {
        read_foreign(reading, text);
        return;
    }
    reading->prefixed = line.clock != CLOCK_NONE;
    read_body(reading, &line, &outcome);
}

// With -ff, each thread has a file whose name ends in its id.
static int64_t tid_in_name(const char *path)
{
    struct slice name = slice_of(strrchr(path, '/') ?: path), part;
    int64_t tid = UNKNOWN;
    for (slice_split(&name, '.', &part); slice_split(&name, '.', &part);) {
        if (call_is_listed("gz zst", part))
            continue;
        tid = take_number(&part);
        tid = part.size ? UNKNOWN : tid;
    }
    return tid;
}

static void finish(struct reading *reading)
{
    end_frames(reading);
    while (reading->tracees.live.count)
        end_task(reading, *ARRAY_LAST(&reading->tracees.live), UNKNOWN);
    push_calls(reading);
    call_summary_finish(&reading->summary, reading->source, reading->has_calls);
    tracees_deinit(&reading->tracees);
    map_deinit(&reading->syscalls);
    arena_deinit(&reading->arena);
    array_deinit(&reading->calls);
    array_deinit(&reading->frames);
    text_deinit(&reading->scratch);
}

// strace escapes its own carriage returns, so one that stands alone ends a line of other text.
static void break_at_returns(struct text *text)
{
    char *end = text->items + text->count;
    for (char *at = text->items; (at = memchr(at, '\r', (size_t)(end - at))); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
}

static struct error *strace_read(struct source *source)
{
    struct reading reading = {source,
                              {source, .file_tid = tid_in_name(source->path)},
                              .category = atom_of_string("syscall")};
    struct chunks chunks;
    chunks_init(&chunks, source->stream, split_lines);
    SCOPED(chunk_deinit) struct chunk chunk = {0};
    while (chunks_next(&chunks, &chunk)) {
        break_at_returns(&chunk.text);
        for (struct slice rest = text_slice(&chunk.text), text; slice_split(&rest, '\n', &text);) {
            reading.line++;
            reading.unterminated = chunk.unterminated && !rest.size;
            while (text.size && text.data[text.size - 1] == ' ')
                text.size--;
            read_line(&reading, text);
        }
    }
    finish(&reading);
    return chunks_finish(&chunks);
}

static bool strace_sniff(struct slice head)
{
    struct slice text;
    for (int i = 0; i < 200 && slice_split(&head, '\n', &text); i++) {
        struct line line;
        struct outcome outcome;
        struct slice rest = slice_trim(text);
        slice_split(&rest, '\r', &text);
        parse(text, &line, &outcome);
        if (outcome.ending != ENDING_NONE || line.body == BODY_EXIT || is_summary_header(text))
            return true;
    }
    return false;
}

const struct format strace_format = {"strace", "strace logs", ".strace", strace_sniff, strace_read};
