// Profiles both sides of each regression until its cause stands clear.
#include "base/clock.h"
#include "base/interrupt.h"
#include "bench/command.h"
#include "bench/git.h"
#include "bench/steps.h"

#include <math.h>

#define TIMELINE "cpu,wait"
#define LEAST_PROFILED_NS (100 * MILLISECOND) // A shorter command is repeated within one profile.

enum {
    LEAST_PAIRS = 3,
    MOST_PAIRS = 20,
    MOST_REPEATS = 20,
    MOST_DISTORTION = 3,
    BUDGETS = 5,           // Of the benchmark's, that pooling may take.
    SUSPICIOUS_FACTOR = 2, // A side that is this much faster may have failed.
};

// The inquiry into one benchmark.
struct inquiry {
    struct bench *bench;
    atom name;
    const struct benchmark *benchmark; // NULL if nothing can be run.
    struct run base;
    bool runnable[SIDES];
    bool distorted;     // Its timelines are no evidence.
    const char *excuse; // Why there are no profiles.
    struct comparison_sources sources;
    struct project project;
    struct evidence evidence;
};

static void gather_evidence(struct inquiry *inquiry)
{
    struct project *project = &inquiry->project;
    evidence_deinit(&inquiry->evidence);
    ARRAY_EACH(profile, &inquiry->bench->profiles) {
        const struct model *model = profile->model;
        if (model->run.benchmark != inquiry->name ||
            (inquiry->distorted && slice_is(atom_slice(model->run.label), TIMELINE)))
            continue;
        ARRAY_PUSH(&inquiry->evidence.profiles[profile->side], model);
        bool known = !model->run.source;
        ARRAY_EACH(root, &project->roots)
            known |= *root == model->run.source;
        if (!known)
            ARRAY_PUSH(&project->roots, model->run.source);
    }
    map_deinit(&project->frames);
    project->rootless = false;
    for (enum side side = 0; side < SIDES; side++)
        ARRAY_EACH(model, &inquiry->evidence.profiles[side])
            ARRAY_EACH(row, &(*model)->samples)
                if (stack_has_user_code(project, row->key.sample.stack))
                    return;
    map_deinit(&project->frames);
    project->rootless = true;
}

static size_t count_profiles(const struct inquiry *inquiry, enum side side, const char *label)
{
    size_t count = 0;
    ARRAY_EACH(profile, &inquiry->bench->profiles)
        count += profile->side == side && profile->model->run.benchmark == inquiry->name &&
                 slice_is(atom_slice(profile->model->run.label), label);
    return count;
}

static bool is_damaged(const struct model *profile)
{
    ARRAY_EACH(loss, &profile->losses)
        if (loss->severity == LOSS_DAMAGE)
            return true;
    return false;
}

// Brings each side that can be run up to `wanted` profiles of that kind, if the other can have one.
static struct error *profile_up_to(struct inquiry *inquiry, const char *label, size_t wanted)
{
    struct bench *bench = inquiry->bench;
    for (enum side side = 0; side < SIDES; side++)
        if (!inquiry->runnable[side] && !count_profiles(inquiry, side, label))
            return NULL;
    double wall_ns =
        trial_median(find_trial(&bench->outcome.trials, inquiry->name, "wall"), SIDE_NEW);
    for (int turn = 0; turn < SIDES; turn++) {
        enum side side = (enum side)(turn ^ __builtin_parityll(wanted));
        if (!inquiry->runnable[side] || count_profiles(inquiry, side, label) >= wanted)
            continue;
        bool repeats =
            slice_starts_with(slice_of(label), "cpu") && !inquiry->benchmark->prepare.count;
        int64_t repeat =
            repeats ? (int64_t)fmin(fmax(LEAST_PROFILED_NS / wall_ns, 1), MOST_REPEATS) : 1;
        struct capture capture;
        TRY(record_profile(bench, inquiry->benchmark, side, atom_of_string(label), repeat,
                           &capture));
        capture.recounted = strcmp(label, "syscalls") == 0;
        TRY(read_profile(bench, &capture));
        if (capture.recounted && is_damaged(ARRAY_LAST(&bench->profiles)->model)) {
            TRY(record_profile(bench, inquiry->benchmark, side, atom_of_string(STACKLESS_CALLS), 1,
                               &capture));
            TRY(read_profile(bench, &capture));
        }
    }
    return NULL;
}

static void reconsider(struct inquiry *inquiry, const struct regression *regression,
                       struct explanation *explanation)
{
    explanation_deinit(explanation);
    gather_evidence(inquiry);
    find_causes(regression, &inquiry->evidence, &inquiry->project, explanation);
}

// False, with a warning, if it fails.
static bool try_profiles(struct inquiry *inquiry, const char *label, size_t wanted)
{
    struct error *error = profile_up_to(inquiry, label, wanted);
    bool done = !error;
    inquiry->excuse = done ? inquiry->excuse : "it could not be profiled";
    warn_of(inquiry->bench, error);
    return done;
}

// Where waits can be had only through ptrace, a program that makes many system calls is slowed past
// recognition. If it is CPU time that rose, CPU samples alone then tell more.
static const char *choose_collectors(struct inquiry *inquiry, const struct regression *regression)
{
    if (!try_profiles(inquiry, TIMELINE, 1) || !count_profiles(inquiry, SIDE_BASE, TIMELINE))
        return "cpu";
    const struct trial *wall = regression_trial(regression, "wall");
    double cpu_rise = trial_rise(regression_trial(regression, "user")) +
                      trial_rise(regression_trial(regression, "system"));
    if (!inquiry->runnable[SIDE_BASE] || cpu_rise < trial_rise(wall) / 2)
        return TIMELINE;
    ARRAY_EACH(profile, &inquiry->bench->profiles) {
        const struct model *model = profile->model;
        bool traced = false;
        ARRAY_EACH(loss, &model->losses)
            traced |= slice_contains(atom_slice(loss->key), "with ptrace");
        inquiry->distorted |= traced && model->run.benchmark == inquiry->name &&
                              slice_is(atom_slice(model->run.label), TIMELINE) &&
                              (double)span_duration(model->extent) / profile_executions(model) >
                                  MOST_DISTORTION * trial_median(wall, profile->side);
    }
    return inquiry->distorted ? "cpu" : TIMELINE;
}

static void investigate_time(struct inquiry *inquiry, const struct regression *regression,
                             struct explanation *explanation)
{
    int64_t until_ns = monotonic_ns() +
                       BUDGETS * (inquiry->benchmark ? inquiry->benchmark->settings.budget_ns : 0);
    const char *label = choose_collectors(inquiry, regression);
    bool counted_calls = false, counted_heap = false;
    for (size_t pairs = 1; pairs <= MOST_PAIRS && !interrupt_pending(); pairs++) {
        bool going = try_profiles(inquiry, label, pairs) && inquiry->runnable[SIDE_NEW];
        if (going && pairs < LEAST_PAIRS)
            continue;
        reconsider(inquiry, regression, explanation);
        bool calls = explanation->wants_calls && !counted_calls,
             heap = explanation->wants_heap && !counted_heap;
        if (calls)
            try_profiles(inquiry, "syscalls", 1);
        if (heap)
            try_profiles(inquiry, "heap", 1);
        if (calls || heap)
            reconsider(inquiry, regression, explanation);
        counted_calls |= calls;
        counted_heap |= heap;
        if (!going || !explanation->profiled || explanation->settled || monotonic_ns() > until_ns)
            break;
    }
}

static void explain(struct inquiry *inquiry, const struct trial *trial)
{
    struct regression regression = {&inquiry->bench->outcome.trials, trial};
    SCOPED(explanation_deinit) struct explanation explanation = {0};
    bool profiling = inquiry->bench->options->explain;
    if (profiling && regression_is_of_memory(&regression)) {
        try_profiles(inquiry, "heap", 1);
        reconsider(inquiry, &regression, &explanation);
    } else if (profiling && !trial->measure.exact) {
        investigate_time(inquiry, &regression, &explanation);
    }
    give_account(&regression, &explanation, &inquiry->project, inquiry->excuse,
                 &inquiry->bench->outcome);
}

static bool git_has(const struct bench *bench, const struct run *run)
{
    return bench->home.in_git && run->commit && run->dirty <= 0 &&
           git_describe(atom_text(bench->home.root), atom_text(run->commit), &(struct run){0});
}

// A stored base is built again if that can be done, because profiles that take turns compare best.
static void recall_base(struct inquiry *inquiry)
{
    struct bench *bench = inquiry->bench;
    SCOPED(database_close) struct db db = {0};
    SCOPED(array_deinit) run_list stored = {0};
    warn_of(bench, database_open(&db, bench->options->database)
                       ?: history_profiles(&db, inquiry->base.id, inquiry->name, &stored));
    bool rebuilds = inquiry->benchmark && git_has(bench, &inquiry->base) &&
                    (bench->suite->build.count || !stored.count);
    if (!rebuilds || bench->checkout.tree.run.commit != inquiry->base.commit)
        close_base(bench);
    if (rebuilds && !bench_tree(bench, SIDE_BASE))
        warn_of(bench, open_base(bench, &inquiry->base));
    if (!bench_tree(bench, SIDE_BASE))
        warn_of(bench, load_profiles(bench, SIDE_BASE, inquiry->base.id, inquiry->name));
    if (!bench->live)
        warn_of(bench, load_profiles(bench, SIDE_NEW, bench->runs[SIDE_NEW].id, inquiry->name));
    inquiry->excuse =
        bench->live ? "the base has no stored profiles and cannot be run; --profile stores them"
                    : "the two runs do not both have profiles of it; --profile stores them";
}

static void open_inquiry(struct inquiry *inquiry)
{
    struct bench *bench = inquiry->bench;
    const struct run *new = &bench->runs[SIDE_NEW];
    const struct stored_base *stored = MAP_FIND(&bench->bases, &inquiry->name);
    inquiry->base = stored ? stored->run : bench->runs[SIDE_BASE];
    ARRAY_EACH(benchmark, &bench->suite->benchmarks)
        if (benchmark->name == inquiry->name && bench->live && bench->options->explain)
            inquiry->benchmark = benchmark;
    if (stored && bench->options->explain)
        recall_base(inquiry);
    bool comparable = git_has(bench, &inquiry->base) && (bench->live || git_has(bench, new));
    inquiry->sources = (struct comparison_sources){
        &bench->home, comparable ? inquiry->base.commit : 0,
        comparable && !bench->live ? new->commit : 0, bench->live &&new->dirty > 0};
    project_init(&inquiry->project, &inquiry->sources);
    for (enum side side = 0; side < SIDES && inquiry->benchmark; side++) {
        const struct tree *tree = bench_tree(bench, side);
        struct error *error = tree ? run_steps("setup", &inquiry->benchmark->setup,
                                               &inquiry->benchmark->settings, tree->folder)
                                   : NULL;
        inquiry->runnable[side] = tree && !error;
        warn_of(bench, error_wrap(error, "%s", atom_text(inquiry->name)));
    }
}

static void close_inquiry(struct inquiry *inquiry)
{
    const struct benchmark *benchmark = inquiry->benchmark;
    for (enum side side = 0; side < SIDES; side++)
        if (inquiry->runnable[side])
            warn_of(inquiry->bench,
                    error_wrap(run_cleanup(&benchmark->cleanup, &benchmark->settings,
                                           bench_tree(inquiry->bench, side)->folder),
                               "%s", atom_text(inquiry->name)));
    evidence_deinit(&inquiry->evidence);
    project_deinit(&inquiry->project);
}

// Measures of time have the same causes, so only one is explained: the wall time before the
// benchmark's own metrics, and those before CPU time.
static bool needs_explaining(const trial_list *trials, const struct trial *trial)
{
    if (trial->ruling != RULING_REGRESSED || trial->measure.exact || trial_is(trial, "peak_rss"))
        return trial->ruling == RULING_REGRESSED;
    ARRAY_EACH(other, trials) {
        if (other == trial || other->measure.benchmark != trial->measure.benchmark ||
            other->ruling != RULING_REGRESSED || other->measure.exact ||
            trial_is(other, "peak_rss"))
            continue;
        int lead = COMPARE(trial_is(other, "wall"), trial_is(trial, "wall"))
                       ?: COMPARE(trial_is_cpu(trial), trial_is_cpu(other));
        if (lead > 0 || (!lead && other < trial))
            return false;
    }
    return true;
}

static void inquire(struct bench *bench, atom name)
{
    const trial_list *trials = &bench->outcome.trials;
    const struct trial *wall = find_trial(trials, name, "wall");
    double factor = trial_median(wall, SIDE_NEW) / trial_median(wall, SIDE_BASE);
    bool suspicious =
        wall && wall->ruling <= RULING_IMPROVED && fmax(factor, 1 / factor) >= SUSPICIOUS_FACTOR;
    bool regressed = false;
    ARRAY_EACH(trial, trials)
        regressed |= trial->measure.benchmark == name && trial->ruling == RULING_REGRESSED;
    if (!regressed && !(suspicious && bench->options->against))
        return;
    SCOPED(close_inquiry) struct inquiry inquiry = {bench, name};
    open_inquiry(&inquiry);
    enum side faster = factor > 1 ? SIDE_BASE : SIDE_NEW;
    if (suspicious && inquiry.runnable[faster])
        look_for_crashes(bench, inquiry.benchmark, faster);
    ARRAY_EACH(trial, trials)
        if (trial->measure.benchmark == name && needs_explaining(trials, trial))
            explain(&inquiry, trial);
}

void explain_regressions(struct bench *bench)
{
    const trial_list *trials = &bench->outcome.trials;
    ARRAY_EACH(trial, trials)
        if ((trial == trials->items || trial[-1].measure.benchmark != trial->measure.benchmark) &&
            !interrupt_pending())
            inquire(bench, trial->measure.benchmark);
}
