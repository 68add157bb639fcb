#include "formats/strace/assembly.h"
#include "base/system/system_names.h"

enum {
    CALLS_AT_A_TIME = 256,
};

struct syscall {
    atom name;
    uint8_t kind;
    bool counts_bytes, starts_task, executes, returns_tid;
    const struct file_rule *files;
    int64_t *count; // Of its calls so far.
};

int64_t assembly_count(const struct assembly *assembly, atom name)
{
    const struct syscall_entry *entry = MAP_FIND(&assembly->syscalls, &name);
    return entry ? *entry->syscall->count : 0;
}

void assembly_loss(const struct assembly *assembly, enum loss_id loss)
{
    source_loss(assembly->source, loss, "line", assembly->line);
}

static const struct syscall *syscall_named(struct assembly *assembly, struct slice text)
{
    atom name = atom_of(text);
    struct syscall_entry *entry = MAP_GET(&assembly->syscalls, &name);
    if (!entry->syscall) {
        struct syscall *syscall = arena_alloc(&assembly->arena, sizeof *syscall);
        *syscall = (struct syscall){
            .name = name,
            .kind = (uint8_t)kind_of_call(text),
            .counts_bytes = call_returns_bytes(text),
            .starts_task = call_is_listed("clone clone3 fork vfork", text),
            .executes = slice_is(text, "execve"),
            .returns_tid = call_is_listed("set_tid_address getpid", text),
            .files = file_rule_of(text),
            .count = arena_alloc(&assembly->arena, sizeof *syscall->count),
        };
        *syscall->count = 0;
        entry->syscall = syscall;
    }
    return entry->syscall;
}

void assembly_add_frame(struct assembly *assembly, const struct frame *frame)
{
    if (assembly->takes_frames && assembly->frames.count < MAX_STACK_FRAMES)
        ARRAY_PUSH(&assembly->frames, frame_of(frame));
}

void assembly_end_frames(struct assembly *assembly)
{
    while (assembly->frames.count) {
        stack_id *stack = &ARRAY_LAST(&assembly->calls)->site.stack;
        *stack = stack_push(*stack, assembly->frames.items[--assembly->frames.count]);
    }
    assembly->takes_frames = false;
}

static void push_calls(struct assembly *assembly)
{
    struct sink *sink = source_sink(assembly->source);
    sink->calls(sink, assembly->calls.items, assembly->calls.count);
    assembly->calls.count = 0;
}

// The calls not yet pushed can still be given the id that their task has just learnt.
static void name_calls(struct assembly *assembly)
{
    struct task *named = assembly->tracees.named;
    ARRAY_EACH(call, &assembly->calls) {
        call->site.process = call->site.process ?: task_process(&assembly->tracees, named);
        if (call->site.tid == UNKNOWN)
            call->site.tid = named->tid;
    }
    assembly->tracees.named = NULL;
}

// What strace has cut short, a word or the list, keeps its "...".
static void note_command(struct assembly *assembly, struct task *task, atom path,
                         struct slice arguments)
{
    struct slice words = argument_at(arguments, 1);
    words.size -= slice_ends_with(words, "]");
    text_clear(&assembly->scratch);
    for (words = slice_from(words, words.size > 0); slice_starts_with(words, "\"");) {
        if (assembly->scratch.count)
            text_add_char(&assembly->scratch, ' ');
        add_unescaped(&assembly->scratch, slice_from(words, 1));
        struct slice word = argument_at(words, 0);
        if (slice_ends_with(word, "\"..."))
            text_printf(&assembly->scratch, "...");
        words = slice_from(words, min_size(word.size + 2, words.size));
    }
    if (assembly->scratch.count && slice_starts_with(words, "..."))
        text_printf(&assembly->scratch, " ...");
    task->executable = path;
    task->command = assembly->scratch.count ? atom_of(text_slice(&assembly->scratch)) : 0;
}

static void add_call(struct assembly *assembly, struct task *task, const struct syscall *syscall,
                     int64_t start_ns, const struct outcome *outcome)
{
    if (syscall->returns_tid)
        tracees_name(&assembly->tracees, task, outcome->value);
    if (assembly->tracees.named)
        name_calls(assembly);
    if (assembly->calls.count >= CALLS_AT_A_TIME)
        push_calls(assembly);
    ++*syscall->count;
    bool failed = outcome->error.size;
    struct call *call = ARRAY_ADD(&assembly->calls);
    *call = (struct call){
        .site = {.category = assembly->category,
                 .name = syscall->name,
                 .error = failed ? atom_of(outcome->error) : 0,
                 .kind = syscall->kind,
                 .process = task_process(&assembly->tracees, task),
                 .tid = task->tid},
        .start_ns = start_ns,
        .cost = {.duration_ns = outcome->duration_ns,
                 .bytes = syscall->counts_bytes ? outcome->value : UNKNOWN,
                 .offset = UNKNOWN,
                 .failed = failed},
        .position = assembly->line,
    };
    assembly->has_calls = assembly->takes_frames = true;
    assembly->timed = outcome->duration_ns != UNKNOWN;
    if (syscall->files &&
        !follow_files(task->files, syscall->files, outcome, &assembly->scratch, call) &&
        call->cost.bytes > 0 && call->site.kind <= KIND_WRITE &&
        (assembly->source->needs & NEED_FILES))
        assembly_loss(assembly, LOSS_STRACE_UNKNOWN_DESCRIPTOR);
    if (syscall->starts_task && outcome->value > 0)
        tracees_start(&assembly->tracees, task, outcome->value, outcome->arguments);
    if (syscall->executes && !failed && outcome->arguments.size)
        note_command(assembly, task, call->site.file, outcome->arguments);
}

// Forgets a call that will not return. `strace -c` does not count these either.
static void abandon(struct assembly *assembly, struct task *task)
{
    struct pending_call *pending = &task->pending;
    if (assembly->interrupted == task)
        assembly->interrupted = NULL;
    if (!pending->syscall)
        return;
    struct loss loss = {
        .count = 1,
        .place = {.file = assembly->source->order, .position = pending->line},
        .path = atom_of_string(assembly->source->path),
        .unit = atom_of_string("line"),
    };
    if (pending->broken) {
        loss.id = assembly->unterminated ? LOSS_LAST_LINE_CUT : LOSS_LINE_CUT;
    } else {
        loss.id = LOSS_STRACE_UNFINISHED_CALL;
        loss.detail = pending->syscall->name;
    }
    sink_loss(source_sink(assembly->source), &loss);
    pending->syscall = NULL;
}

static void begin(struct assembly *assembly, struct task *task, const struct syscall *syscall,
                  int64_t start_ns)
{
    abandon(assembly, task);
    task->pending = (struct pending_call){
        .syscall = syscall,
        .arguments = task->pending.arguments,
        .start_ns = start_ns,
        .line = assembly->line,
        .starts_task = syscall->starts_task,
    };
    text_clear(&task->pending.arguments);
}

void assembly_go_on(struct assembly *assembly, struct task *task, struct outcome *outcome)
{
    struct pending_call *pending = &task->pending;
    if (pending->arguments.count < MAX_RECORD_BYTES)
        text_add(&pending->arguments, outcome->arguments);
    pending->broken = outcome->ending == ENDING_NONE;
    if (pending->broken || assembly->interrupted == task)
        assembly->interrupted = pending->broken ? task : NULL;
    if (outcome->ending == ENDING_RETURNED) {
        outcome->arguments = text_slice(&pending->arguments);
        add_call(assembly, task, pending->syscall, pending->start_ns, outcome);
    }
    if (outcome->ending == ENDING_NO_RETURN)
        abandon(assembly, task);
    if (outcome->ending == ENDING_RETURNED || outcome->ending == ENDING_PID_CHANGED)
        pending->syscall = NULL;
}

static void end_task(struct assembly *assembly, struct task *task, int64_t exit_status)
{
    if (assembly->tracees.named)
        name_calls(assembly);
    abandon(assembly, task);
    tracees_end(&assembly->tracees, task, exit_status);
}

// As a shell reports it.
static int64_t status_of_signal(struct slice text)
{
    struct slice name = {0};
    slice_split(&text, ' ', &name);
    int number = signal_number(name);
    return number ? 128 + number : UNKNOWN;
}

static bool take_words(struct slice *text, const char *words)
{
    bool found = slice_starts_with(*text, words);
    *text = slice_from(*text, found ? strlen(words) : 0);
    return found;
}

static void read_exit(struct assembly *assembly, struct task *task, struct slice text)
{
    if (take_words(&text, "exited with ")) {
        end_task(assembly, task, take_number(&text));
    } else if (take_words(&text, "killed by SIG")) {
        end_task(assembly, task, status_of_signal(text));
    } else if (take_words(&text, "superseded by execve in pid ")) {
        // The thread that called execve goes on under the id of its leader.
        struct task *thread = tracees_live(&assembly->tracees, take_number(&text));
        if (!thread || thread == task)
            return;
        abandon(assembly, task);
        struct pending_call call = thread->pending;
        thread->pending = task->pending;
        task->pending = call;
        end_task(assembly, thread, UNKNOWN);
    }
}

void assembly_add_line(struct assembly *assembly, const struct line *line, int64_t at_ns,
                       struct outcome *outcome)
{
    struct task *task = tracees_find(&assembly->tracees, line->tid, line->body == BODY_RESUMED);
    task->has_lines = true;
    assembly->tracees.now = at_ns == NO_TIME ? (int64_t)assembly->line : at_ns;
    if (line->comm.size)
        task->comm = atom_of(line->comm);
    if (line->body == BODY_EXIT)
        read_exit(assembly, task, line->rest);
    if (line->body == BODY_EXIT || line->body == BODY_SIGNAL)
        return;
    const struct syscall *syscall = syscall_named(assembly, line->name);
    if (line->body == BODY_CALL && outcome->ending == ENDING_RETURNED && !syscall->starts_task &&
        !task->pending.syscall) {
        add_call(assembly, task, syscall, at_ns, outcome);
        return;
    }
    if (line->body == BODY_CALL) {
        begin(assembly, task, syscall, at_ns);
    } else if (task->pending.syscall != syscall) {
        // It began in another file, or before the part that was kept.
        begin(assembly, task, syscall,
              at_ns == NO_TIME ? at_ns : at_ns - max_i64(outcome->duration_ns, 0));
        outcome->arguments.size = 0;
    }
    assembly_go_on(assembly, task, outcome);
}

void assembly_init(struct assembly *assembly, const struct source *source, int64_t file_tid)
{
    *assembly = (struct assembly){.source = source,
                                  .tracees = {.source = source, .file_tid = file_tid},
                                  .category = atom_of_string("syscall")};
}

void assembly_finish(struct assembly *assembly)
{
    assembly_end_frames(assembly);
    while (assembly->tracees.live.count)
        end_task(assembly, *ARRAY_LAST(&assembly->tracees.live), UNKNOWN);
    push_calls(assembly);
    tracees_deinit(&assembly->tracees);
    map_deinit(&assembly->syscalls);
    arena_deinit(&assembly->arena);
    array_deinit(&assembly->calls);
    array_deinit(&assembly->frames);
    text_deinit(&assembly->scratch);
}
