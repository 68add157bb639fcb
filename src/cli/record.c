// sonde record: runs a program, or attaches to one, and writes a capture.
#include "record/record.h"
#include "analysis/calls.h"
#include "analysis/heap/heap.h"
#include "analysis/stacks/top.h"
#include "analysis/summary.h"
#include "base/number.h"
#include "base/units.h"
#include "cli/common.h"

#include <sys/stat.h>

enum {
    MAX_RATE_HZ = 100000,
    SUMMARY_ROWS = 5,
};

static const struct option options[] = {
    {"cpu", 0, "[=HZ]", "sample the CPU (the default; 999 times a second)"},
    {"wait", 0, NULL, "record the time that threads spend off the CPU"},
    {"syscalls", 0, "[=LIST]", "record system calls: all, or these names and %kinds"},
    {"syscall-stacks", 0, NULL, "keep the stack of each system call"},
    {"heap", 0, NULL, "record every allocation and free, with its stack"},
    {"allocation-timestamps", 0, NULL, "time each of them to the microsecond, and not to 10 ms"},
    {"aggregate", 0, NULL, "keep only the heap's totals for each stack, for long runs"},
    {"python-objects", 0, NULL, "see even Python's smallest objects, by having it use malloc"},
    {"output", 'o', "FILE", "the capture (default: sonde.data); %p is the pid, %r the MPI rank"},
    {"pid", 'p', "PID", "attach to this process, until it ends or Ctrl-C"},
    {"children", 0, NULL, "with --pid, also attach to the processes that it has started"},
    {"duration", 0, "TIME", "with --pid, stop after this long"},
    {"repeat", 0, "N", "run the command N times, into one capture"},
    {"cpu-method", 0, "perf|timer", "do not choose the best that works here"},
    {"wait-method", 0, "switches|ptrace", "likewise"},
    {"syscall-method", 0, "ebpf|ptrace", "likewise"},
    {"quiet", 'q', NULL, "no notes and no summary"},
    {0},
};

static void tell(const char *note)
{
    print_diagnostic("", note);
}

static void keep_quiet(UNUSED const char *note)
{
}

static struct error *choose_heap(const struct args *args, struct record_options *chosen)
{
    bool timed = args_flag(args, "allocation-timestamps"), totals = args_flag(args, "aggregate");
    chosen->heap_detail = timed ? HEAP_TIMESTAMPS : totals ? HEAP_TOTALS : HEAP_EVENTS;
    chosen->python_objects = args_flag(args, "python-objects");
    chosen->jobs[JOB_HEAP] = args_flag(args, "heap") || timed || totals || chosen->python_objects;
    if (timed && totals)
        return error_usage(
            "--aggregate keeps only totals, which have no order of events, so there "
            "is nothing for --allocation-timestamps to stamp; leave out one of them");
    if (chosen->jobs[JOB_HEAP] && args_flag(args, "pid"))
        return error_usage("--heap cannot attach to a running process, because its library must be "
                           "loaded at the start; run `sonde record --heap -- COMMAND`");
    return NULL;
}

static struct error *choose_jobs(const struct args *args, struct record_options *chosen)
{
    const char *rate = args_text(args, "cpu"), *list = args_text(args, "syscalls");
    chosen->methods[JOB_CPU] = args_text(args, "cpu-method");
    chosen->methods[JOB_WAIT] = args_text(args, "wait-method");
    chosen->methods[JOB_SYSCALLS] = args_text(args, "syscall-method");
    chosen->syscall_stacks = args_flag(args, "syscall-stacks");
    chosen->syscalls = list && *list ? list : NULL;
    chosen->jobs[JOB_SYSTEM] = true;
    chosen->jobs[JOB_SYSCALLS] = list || chosen->syscall_stacks || chosen->methods[JOB_SYSCALLS];
    chosen->jobs[JOB_WAIT] = args_flag(args, "wait") || chosen->methods[JOB_WAIT];
    chosen->jobs[JOB_CPU] =
        rate || chosen->methods[JOB_CPU] ||
        (!chosen->jobs[JOB_SYSCALLS] && !chosen->jobs[JOB_WAIT] && !chosen->jobs[JOB_HEAP]);
    return rate && *rate ? args_integer(args, "cpu", 1, MAX_RATE_HZ, &chosen->rate_hz) : NULL;
}

static struct error *choose_target(const struct args *args, struct record_options *chosen)
{
    int64_t pid = 0;
    TRY(args_integer(args, "pid", 1, INT32_MAX, &pid));
    TRY(args_integer(args, "repeat", 1, INT64_MAX, &chosen->repeat));
    TRY(args_duration(args, "duration", 1, &chosen->duration_ns));
    chosen->pid = (pid_t)pid;
    if (!pid == !args->operands.count)
        return error_usage("record needs either a command or --pid; see `sonde record --help`");
    chosen->children = args_flag(args, "children");
    if (pid ? args_flag(args, "repeat") : args_flag(args, "duration") || chosen->children)
        return error_usage(
            "--repeat goes with a command, and --children and --duration with --pid");
    if (strcmp(chosen->output, "-") == 0)
        return error_usage("standard output is the program's; give -o a file or a named pipe");
    return NULL;
}

// Such as "1,998 CPU samples (perf, 999 Hz)". The rate is the one achieved, where time is measured.
static void describe_samples(struct text *text, const struct model *model, const char *method)
{
    int64_t count = 0, time_ns = 0;
    ARRAY_EACH(row, &model->samples) {
        if (!row->preferred || metric_is_heap(row->key.sample.metric))
            continue;
        count += row->count;
        time_ns += slice_is(atom_slice(row->key.sample.unit), "ns") ? row->value : 0;
    }
    text_printf(text, "; %s CPU samples (%s", format_count(count).text, method);
    if (time_ns)
        text_printf(text, ", %.0f Hz", (double)count * (double)SECOND / (double)time_ns);
    text_add_char(text, ')');
}

static void describe_heap(struct text *text, const struct model *model)
{
    int64_t count = 0, peak_bytes = 0;
    atom allocated = atom_of_string(heap_metric_name(HEAP_ALLOCATED));
    ARRAY_EACH(row, &model->samples)
        count += row->key.sample.metric == allocated ? row->count : 0;
    ARRAY_EACH(process, &model->heap.processes)
        peak_bytes = max_i64(peak_bytes, process->peak_bytes);
    text_printf(text, "; %s allocations, with a peak of %s", format_count(count).text,
                format_bytes((double)peak_bytes).text);
}

static void tell_totals(const struct model *model, const struct recording *recording, off_t size)
{
    SCOPED(text_deinit) struct text text = {0};
    text_printf(&text, "wrote %s (%s): %s, %zu process%s", recording->path,
                format_bytes((double)size).text, format_duration(span_duration(model->extent)).text,
                model->processes.count, model->processes.count == 1 ? "" : "es");
    if (recording->methods[JOB_CPU])
        describe_samples(&text, model, recording->methods[JOB_CPU]);
    if (model->heap.processes.count)
        describe_heap(&text, model);
    if (recording->methods[JOB_SYSCALLS])
        text_printf(&text, "; %s system calls (%s)", format_count(take_census(model).events).text,
                    recording->methods[JOB_SYSCALLS]);
    tell(text_string(&text));
}

static void tell_next_step(const struct model *model, const struct recording *recording)
{
    const char *path = recording->path;
    if (model->heap.processes.count)
        tell(atom_text(atom_printf("next: sonde heap %s", path)));
    else if (model->samples.count)
        tell(atom_text(atom_printf("next: sonde flame %s -o flame.svg", path)));
    else if (model->operations.count)
        tell(atom_text(atom_printf("next: sonde io %s", path)));
    else if (recording->methods[JOB_CPU] && !recording->exit_status && !model->losses.count)
        tell("it used too little CPU to be sampled; --repeat N pools runs, and --wait shows "
             "waiting");
}

// All of it goes to standard error, because standard output is the program's.
static struct error *summarise(const struct args *args, const struct recording *recording)
{
    struct stat status;
    if (stat(recording->path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    const char *path = recording->path;
    SCOPED(model_deinit) struct model model = {0};
    TRY(load(&(string_list){&path, 1, 1},
             &(struct load_options){.query = {.needs = NEED_SAMPLES | NEED_TIMELINE | CALLS_NEEDS}},
             &model));
    SCOPED(results_deinit) struct results results = {0};
    warn_of_losses(&model, NULL, &results);
    tell_totals(&model, recording, status.st_size);
    SCOPED(array_deinit) metric_list metrics = list_metrics(&model);
    ARRAY_EACH(metric, &metrics)
        if (!metric_is_heap(metric->name))
            TRY(analyse_top(metric, &(struct top_options){0}, &results));
    if (model.heap.processes.count)
        analyse_heap_stacks(&model, heap_metric_name(HEAP_PEAK), "Live at the peak", SUMMARY_ROWS,
                            &results)
            ->note = NULL;
    if (model.operations.count)
        analyse_calls(&model, &results)->note = NULL;
    ARRAY_EACH(table, &results.tables)
        (*table)->people_limit = SUMMARY_ROWS;
    TRY(render(&results, &(struct render_options){0}, stderr));
    show_warnings(args, &results);
    tell_next_step(&model, recording);
    return NULL;
}

static struct error *run_record(const struct args *args)
{
    struct record_options chosen = {.repeat = 1,
                                    .output = args_text(args, "output") ?: "sonde.data",
                                    .rate_hz = DEFAULT_RATE_HZ,
                                    .tell = args_flag(args, "quiet") ? keep_quiet : tell};
    TRY(choose_heap(args, &chosen));
    TRY(choose_jobs(args, &chosen));
    TRY(choose_target(args, &chosen));
    SCOPED(array_deinit) ARRAY(char *) command = {0};
    ARRAY_EACH(word, &args->operands)
        ARRAY_PUSH(&command, (char *)*word);
    ARRAY_PUSH(&command, NULL);
    chosen.command = chosen.pid ? NULL : command.items;

    struct recording recording;
    struct error *error = record(&chosen, &recording);
    struct error *trouble = error_wrap(recording.write_error, "the recording stopped early");
    if (!error && !trouble && !args_flag(args, "quiet"))
        trouble = summarise(args, &recording);
    if (trouble)
        print_diagnostic("warning: ", trouble->message);
    error_destroy(trouble);
    return error ?: recording.exit_status ? error_silent(recording.exit_status) : NULL;
}

const struct verb record_verb = {
    "record",  "[--] COMMAND...", "Record a program's CPU time, heap, waiting and system calls",
    {options}, run_record,        .takes_command = true,
};
