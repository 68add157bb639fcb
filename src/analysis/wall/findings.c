// The rules that find wall time to win back in a recording. docs/wall-time.md lists them.
#include "analysis/causes/activity.h"
#include "analysis/stacks/names.h"
#include "analysis/stacks/places.h"
#include "analysis/wall/wall.h"
#include "base/text/units.h"
#include "model/tables/counters.h"
#include "model/tables/losses.h"
#include "runtimes/runtime.h"

#define MIN_STAKE_NS (100 * MILLISECOND)
#define MIN_SERIAL_NS SECOND
#define MAX_FAULT_NS (20 * MICROSECOND) // In a virtual machine, whose host must find the page too.

enum {
    MIN_STAKE_PCT = 15,
    MANY_CORES = 8,
    MIN_POOL = 3, // Threads of the user's.
    SMALL_CALL_BYTES = 2048,
    MANY_CALLS = 20000,
    MANY_FAULTS = 20000,
};

struct review {
    const struct model *model;
    struct own_code own;
    int64_t total_ns;
    int64_t own_ns;         // Without waiting for a core, so that a busy machine hides no finding.
    bool has_hidden_faults; // The kernel time that no sample saw is most likely in page faults.
    finding_list *findings;
};

typedef bool stack_test(stack_id stack, const void *argument);

// The wall time of the stacks that pass.
static struct places select_places(const struct review *review, stack_test *passes,
                                   const void *argument)
{
    struct places places = {.own = &review->own};
    ARRAY_EACH(row, model_samples(review->model))
        if (is_wall_row(row) && passes(row->key.sample.stack, argument))
            places_add(&places, row->key.sample.stack, row->value);
    return places;
}

static void report(const struct review *review, const struct places *places, struct finding finding)
{
    finding.stake_ns = finding.stake_ns ?: places->time_ns;
    const struct place_time *leader = places_leader(places);
    finding.file = leader && leader->is_own ? leader->key.file : 0;
    if (finding.stake_ns >= max_i64(MIN_STAKE_NS, review->own_ns / 100 * MIN_STAKE_PCT))
        ARRAY_PUSH(review->findings, finding);
}

// Each run has one reading of these. UNKNOWN if there is none.
static int64_t counter_sum(const struct model *model, const char *name, int64_t *count_out)
{
    double sum = 0;
    *count_out = 0;
    ARRAY_EACH(counter, model_counters(model)) {
        if (slice_is(atom_slice(counter->name), name) && counter->value >= 0) {
            sum += counter->value;
            ++*count_out;
        }
    }
    return *count_out && sum < (double)INT64_MAX ? (int64_t)sum : UNKNOWN;
}

static int64_t counter_total(const struct model *model, const char *name)
{
    return counter_sum(model, name, &(int64_t){0});
}

static bool is_in_part(stack_id stack, const void *part)
{
    return wall_part_of(stack) == *(const int *)part;
}

static bool has_frame(stack_id stack, bool (*matches)(const struct frame *, const char *),
                      const char *text)
{
    for (; stack; stack = stack_caller(stack))
        if (matches(frame_get(stack_leaf(stack)), text))
            return true;
    return false;
}

static bool frame_does(const struct frame *frame, const char *activity)
{
    return strcmp(runtimes_activity_of(atom_slice(frame->function)) ?: "", activity) == 0;
}

static bool does(stack_id stack, const void *activity)
{
    return wall_part_of(stack) != AWAITS_CORE && has_frame(stack, frame_does, activity);
}

static bool frame_is_named(const struct frame *frame, const char *names)
{
    return frame->function && call_is_listed(names, atom_slice(frame->function));
}

static bool is_hidden(stack_id stack, UNUSED const void *argument)
{
    return stack &&
           slice_is(atom_slice(frame_get(stack_leaf(stack))->function), HIDDEN_KERNEL_MARK);
}

// The kernel counts faults, reads and writes even where nothing may sample it.
static bool faults_explain_hidden_time(const struct review *review)
{
    int64_t faults = counter_total(review->model, "program.page_faults");
    SCOPED(places_deinit) struct places hidden = select_places(review, is_hidden, NULL);
    return faults > counter_total(review->model, "program.io_calls") && faults >= MANY_FAULTS &&
           hidden.time_ns / faults <= MAX_FAULT_NS;
}

static bool is_fault(stack_id stack, const void *argument)
{
    const struct review *review = argument;
    if (is_hidden(stack, NULL))
        return review->has_hidden_faults;
    if (wall_part_of(stack) != PART_KERNEL && wall_part_of(stack) != AWAITS_DISK)
        return false;
    return has_frame(stack, frame_is_named, "asm_exc_page_fault page_fault do_mem_abort") ||
           (stack_caller(stack) &&
            slice_is(atom_slice(frame_get(stack_leaf(stack_caller(stack)))->function), FAULT_MARK));
}

static bool is_system_call(stack_id stack, const void *argument)
{
    return wall_part_of(stack) == PART_KERNEL && !is_fault(stack, argument);
}

static bool frame_lies_in(const struct frame *frame, const char *module)
{
    return slice_starts_with(base_name(frame->module), module);
}

static bool is_loading(stack_id stack)
{
    return does(stack, "import") ||
           (wall_part_of(stack) != AWAITS_CORE && has_frame(stack, frame_lies_in, "ld-") &&
            !has_frame(stack, frame_is_named,
                       "main __libc_start_main __libc_start_call_main start_thread"));
}

// The file whose top-level code is running, unless that is busy importing another; or 0.
static atom running_module(stack_id stack)
{
    for (; stack && !frame_does(frame_get(stack_leaf(stack)), "import");
         stack = stack_caller(stack)) {
        const struct frame *frame = frame_get(stack_leaf(stack));
        struct slice name = atom_slice(frame->function);
        if (slice_is(name, "<module>") || slice_is(name, "(top level)"))
            return frame->file;
    }
    return 0;
}

struct module_time {
    atom key;
    int64_t time_ns;
};

// A tool's launcher often does nothing but import the module that does the work. So a module whose
// own code takes most of the run is taken for the program. 0 if there is none.
static atom find_main_module(const struct review *review)
{
    SCOPED(map_deinit) MAP(struct module_time) modules = {0};
    ARRAY_EACH(row, model_samples(review->model)) {
        if (!is_wall_row(row) || !is_loading(row->key.sample.stack))
            continue;
        struct module_time *module =
            MAP_GET(&modules, &(atom){running_module(row->key.sample.stack)});
        module->time_ns = add_capped(module->time_ns, row->value);
        if (module->key && module->time_ns > review->own_ns / 2)
            return module->key;
    }
    return 0;
}

static bool is_start_up(stack_id stack, const void *argument)
{
    atom main_module = *(const atom *)argument;
    return is_loading(stack) && (!main_module || running_module(stack) != main_module);
}

struct holder {
    atom key; // Its mark.
    int64_t time_ns;
};

// A clause that names the function, or "".
static const char *describe_holder(const struct review *review, int part)
{
    SCOPED(map_deinit) MAP(struct holder) holders = {0};
    struct holder longest = {0};
    ARRAY_EACH(row, model_samples(review->model)) {
        stack_id stack = row->key.sample.stack;
        if (!is_wall_row(row) || wall_part_of(stack) != part)
            continue;
        atom leaf = frame_get(stack_leaf(stack))->function;
        if (!slice_starts_with(atom_slice(leaf), HOLDER_MARK))
            continue;
        struct holder *holder = MAP_GET(&holders, &leaf);
        holder->time_ns = add_capped(holder->time_ns, row->value);
        longest = holder->time_ns > longest.time_ns ? *holder : longest;
    }
    if (!longest.key)
        return "";
    struct slice name = slice_from(atom_slice(longest.key), strlen(HOLDER_MARK));
    name.size -= name.size > 0;
    return atom_text(
        atom_printf("; it was most often held in `%s`",
                    atom_text(frame_plain_name(&(struct frame){.function = atom_of(name)})) ?: ""));
}

static void find_contention(const struct review *review)
{
    static const struct {
        int part;
        const char *rule, *lock, *advice;
    } locks[] = {
        {.part = AWAITS_LOCK,
         .rule = "lock_contention",
         .lock = "a lock",
         .advice = "Do less while the lock is held, or give each thread its own data and merge it "
                   "at the end."},
        {.part = AWAITS_INTERPRETER_LOCK,
         .rule = "gil_contention",
         .lock = "the GIL",
         .advice = "Only one thread runs Python at a time. Use processes, a library that releases "
                   "the GIL, or a free-threaded Python."},
    };
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        SCOPED(places_deinit)
        struct places places = select_places(review, is_in_part, &locks[i].part);
        report(review, &places,
               (struct finding){
                   .rule = locks[i].rule,
                   .headline = atom_printf("Threads hold each other up at %s", locks[i].lock),
                   .evidence = atom_printf(
                       "%s waiting for it%s%s", format_duration(places.time_ns).text,
                       describe_places(&places), describe_holder(review, locks[i].part)),
                   .advice = locks[i].advice});
    }
}

static bool is_collecting_in(stack_id stack, const void *argument)
{
    const struct runtime *runtime = argument;
    if (wall_part_of(stack) == AWAITS_CORE)
        return false;
    for (; stack; stack = stack_caller(stack)) {
        const char *activity =
            runtime->activity_of(atom_slice(frame_get(stack_leaf(stack))->function));
        if (activity && strcmp(activity, "garbage collection") == 0)
            return true;
    }
    return false;
}

// That of the runtime which collects the most.
static const char *advise_on_collector(const struct review *review)
{
    const char *advice = "";
    int64_t longest_ns = 0;
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        if (!runtime_at(i)->collector_advice)
            continue;
        SCOPED(places_deinit)
        struct places places = select_places(review, is_collecting_in, runtime_at(i));
        if (places.time_ns > longest_ns) {
            longest_ns = places.time_ns;
            advice = runtime_at(i)->collector_advice;
        }
    }
    return atom_text(atom_printf(
        "Make fewer short-lived objects, or have the collector run less often: %s.", advice));
}

static void find_garbage_collection(const struct review *review)
{
    SCOPED(places_deinit) struct places places = select_places(review, does, "garbage collection");
    if (!places.time_ns)
        return;
    report(review, &places,
           (struct finding){
               .rule = "garbage_collection",
               .headline = atom_printf("Garbage collection takes %s of the time",
                                       format_share(places.time_ns, review->total_ns).text),
               .evidence = atom_printf("%s collecting%s", format_duration(places.time_ns).text,
                                       describe_places(&places)),
               .advice = advise_on_collector(review)});
}

static void find_slow_start(const struct review *review)
{
    atom main_module = find_main_module(review);
    SCOPED(places_deinit) struct places places = select_places(review, is_start_up, &main_module);
    report(
        review, &places,
        (struct finding){
            .rule = "start_up",
            .headline = atom_printf("Loading code takes %s of the time",
                                    format_share(places.time_ns, review->total_ns).text),
            .evidence = atom_printf("%s importing modules and loading libraries%s",
                                    format_duration(places.time_ns).text, describe_places(&places)),
            .advice =
                "Import heavy modules only where they are needed, or do more work in each run."});
}

static void find_small_calls(const struct review *review)
{
    int64_t calls = counter_total(review->model, "program.io_calls"),
            bytes = counter_total(review->model, "program.io_bytes");
    SCOPED(places_deinit)
    struct places places = select_places(review, is_system_call, review),
                  hidden = select_places(review, is_hidden, NULL);
    struct finding finding = {
        .rule = "system_calls",
        .headline = atom_printf("System calls take %s of the time",
                                format_share(places.time_ns, review->total_ns).text),
        .evidence = atom_printf("%s in the kernel%s", format_duration(places.time_ns).text,
                                describe_places(&places)),
        .advice =
            "Make fewer of them. `sonde record --syscalls` and then `sonde calls` count them."};
    if (calls >= MANY_CALLS && bytes / calls < SMALL_CALL_BYTES) {
        finding.rule = "small_system_calls";
        finding.headline =
            atom_printf("Many small system calls: %s reads and writes of %s on average",
                        format_count(calls).text, format_bytes((double)bytes / (double)calls).text);
        finding.advice = "Buffer them, and flush less often.";
    } else if (bytes > 0 && bytes >= places.time_ns / 4) {
        return; // The kernel is moving 250 MB a second or more, which is no waste.
    } else if (hidden.time_ns > places.time_ns / 2) {
        finding.headline = atom_printf("System calls or page faults take %s of the time",
                                       format_share(places.time_ns, review->total_ns).text);
        finding.advice = "sonde could not see into the kernel to tell which. `sonde record "
                         "--syscalls` and then `sonde calls` count the calls.";
    }
    report(review, &places, finding);
}

static void find_page_faults(const struct review *review)
{
    int64_t faults = counter_total(review->model, "program.page_faults");
    if (faults < MANY_FAULTS)
        return;
    SCOPED(places_deinit) struct places places = select_places(review, is_fault, review);
    report(
        review, &places,
        (struct finding){
            .rule = "page_faults",
            .headline = atom_printf("Page faults take %s of the time",
                                    format_share(places.time_ns, review->total_ns).text),
            .evidence = atom_printf("%s faults cost %s%s", format_count(faults).text,
                                    format_duration(places.time_ns).text, describe_places(&places)),
            .advice = "Fresh memory faults once a page. Use large buffers again, and do not free "
                      "and allocate them each time; or ask for huge pages."});
}

static void find_gpu_waits(const struct review *review)
{
    SCOPED(places_deinit)
    struct places places = select_places(review, is_in_part, &(int){PART_GPU});
    report(
        review, &places,
        (struct finding){
            .rule = "gpu_driver",
            .headline = atom_printf("Waiting for the GPU, or giving it work, takes %s of the time",
                                    format_share(places.time_ns, review->total_ns).text),
            .evidence = atom_printf("%s in its driver%s", format_duration(places.time_ns).text,
                                    describe_places(&places)),
            .advice = "This recording cannot see what the GPU does. Take a trace with PyTorch's "
                      "profiler, Nsight Systems or rocprofv3, and give it to `sonde gpu`."});
}

static void find_throttling(const struct review *review)
{
    int64_t throttled_ns = counter_total(review->model, "program.throttled_ns");
    SCOPED(places_deinit)
    struct places queued = select_places(review, is_in_part, &(int){AWAITS_CORE}),
                  lost = select_places(review, is_in_part, &(int){PART_UNACCOUNTED});
    int64_t stake_ns = min_i64(throttled_ns, add_capped(queued.time_ns, lost.time_ns));
    if (stake_ns > 0)
        report(review, &(struct places){0},
               (struct finding){.rule = "cpu_throttled",
                                .headline = atom_of_string("A CPU limit holds the program back"),
                                .evidence =
                                    atom_printf("the kernel throttled its control group for %s",
                                                format_duration(throttled_ns).text),
                                .stake_ns = stake_ns,
                                .advice = "Raise the container's or the job's CPU limit, or start "
                                          "no more threads than it allows."});
}

static bool runs_in_module(stack_id stack, const void *module)
{
    return stack && frame_get(stack_leaf(stack))->module == *(const atom *)module;
}

static void find_unoptimised_code(const struct review *review)
{
    ARRAY_EACH(loss, model_losses(review->model)) {
        if (loss->id != LOSS_BUILD_UNOPTIMISED)
            continue;
        SCOPED(places_deinit)
        struct places places = select_places(review, runs_in_module, &loss->detail);
        report(review, &places,
               (struct finding){
                   .rule = "unoptimised_build",
                   .headline = atom_printf("%s was built without optimisation",
                                           base_name(loss->detail).data),
                   .evidence =
                       atom_printf("its code keeps every variable in memory, and computes for %s%s",
                                   format_duration(places.time_ns).text, describe_places(&places)),
                   .advice = "Build with -O2, CMAKE_BUILD_TYPE=RelWithDebInfo or `cargo build "
                             "--release`, and record again before you change any code."});
    }
}

struct thread_seen {
    struct thread_key {
        int64_t process, tid;
    } key;
    bool has_own_code, has_idled;
};

// The threads that have run the user's code, and have waited long for work or for another thread.
static size_t count_idle_threads(const struct review *review)
{
    SCOPED(map_deinit) MAP(struct thread_seen) threads = {0};
    ARRAY_EACH(row, model_samples(review->model)) {
        const struct sample_key *key = &row->key.sample;
        if (is_wall_row(row)) // Its stacks may begin with another thread's.
            continue;
        struct thread_seen *thread =
            MAP_GET(&threads, (&(struct thread_key){.process = key->process, .tid = key->tid}));
        thread->has_own_code = thread->has_own_code || named_own_part(&review->own, key->stack);
        if (key->metric == metric_atom(METRIC_WAIT) && row->value > MIN_STAKE_NS) {
            int part = wall_part_of(key->stack);
            thread->has_idled |= part == AWAITS_THREAD || part == AWAITS_WORK;
        }
    }
    size_t count = 0;
    ARRAY_EACH(thread, &threads)
        count += thread->has_own_code && thread->has_idled;
    return count;
}

// One thread is normal for a small program. It is worth a word where many cores stand by, or where
// the program has threads that could work.
static void find_one_busy_thread(const struct review *review)
{
    int64_t runs, cpu_ns = 0, cores = counter_sum(review->model, "program.cores", &runs);
    cores /= max_i64(runs, 1);
    ARRAY_EACH(row, model_samples(review->model))
        if (row->key.sample.metric == metric_atom(METRIC_CPU_CLOCK))
            cpu_ns = add_capped(cpu_ns, row->value);
    SCOPED(places_deinit)
    struct places places = select_places(review, is_in_part, &(int){PART_COMPUTING});
    bool could_share = cores >= MANY_CORES || (cores > 1 && count_idle_threads(review) >= MIN_POOL);
    if (!could_share || places.time_ns < MIN_SERIAL_NS || places.time_ns < review->own_ns / 2 ||
        cpu_ns / 5 > review->own_ns / 4)
        return;
    report(
        review, &places,
        (struct finding){
            .rule = "one_busy_thread",
            .headline =
                atom_printf("One thread computes at a time, on %lld cores", (long long)cores),
            .evidence =
                atom_printf("%s of CPU time in %s; it computes%s", format_duration(cpu_ns).text,
                            format_duration(review->total_ns).text, describe_places(&places)),
            .stake_ns = places.time_ns - places.time_ns / cores,
            .advice =
                "Share that function's work among threads or processes, or ask for fewer cores."});
}

void find_wall_problems(const struct model *model, finding_list *findings)
{
    static void (*const rules[])(const struct review *) = {
        find_contention,  find_garbage_collection, find_slow_start,       find_small_calls,
        find_page_faults, find_throttling,         find_unoptimised_code, find_gpu_waits,
    };
    struct review review = {.model = model,
                            .own = model_own_code(model),
                            .total_ns = wall_total_ns(model),
                            .findings = findings};
    SCOPED(places_deinit)
    struct places queued = select_places(&review, is_in_part, &(int){AWAITS_CORE});
    review.own_ns = review.total_ns - queued.time_ns;
    review.has_hidden_faults = faults_explain_hidden_time(&review);
    size_t before = findings->count;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](&review);
    if (findings->count == before) // Any of the others may be its cause.
        find_one_busy_thread(&review);
}
