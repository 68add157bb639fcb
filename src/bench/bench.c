#include "base/clock.h"
#include "base/interrupt.h"
#include "bench/command.h"
#include "bench/git.h"
#include "bench/steps.h"

#include <math.h>
#include <unistd.h>

void tell_progress(const struct bench *bench, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED(free_pointer) char *doing = xvasprintf(format, arguments);
    va_end(arguments);
    bench->options->progress(doing);
}

void warn_of(struct bench *bench, struct error *error)
{
    bool known = !error;
    ARRAY_EACH(warning, &bench->results->warnings)
        known = known || strcmp(*warning, error->message) == 0;
    if (!known)
        results_warn(bench->results, "%s", error->message);
    error_destroy(error);
}

// A build has no time limit.
static struct error *build(const struct suite *suite, const struct tree *tree)
{
    struct settings settings = suite->settings;
    settings.timeout_ns = 0;
    return run_steps("build", &suite->build, &settings, tree->folder);
}

// The base's own copy of the suite's file, if it has one that can be read.
static bool read_base_suite(const struct bench *bench, struct suite *suite)
{
    suite_init(suite);
    const char *path = atom_text(bench->suite->path);
    if (!path)
        return false;
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    struct error *error = suite_read(
        suite, atom_text(atom_printf("%s/%s", atom_text(bench->checkout.tree.folder), name)), name);
    error_destroy(error);
    return !error;
}

static struct error *prepare_base(struct bench *bench, const struct run *commit)
{
    const struct suite *suite = bench->suite;
    const struct tree *tree = &bench->checkout.tree;
    TRY(checkout_init(&bench->checkout, &bench->home, commit, &suite->inputs));
    SCOPED(suite_deinit) struct suite own;
    bool builds_its_way =
        read_base_suite(bench, &own) && own.build.count && !bench->options->own_build;
    TRY(build(builds_its_way ? &own : suite, tree));
    return run_steps("setup", &suite->setup, &suite->settings, tree->folder);
}

struct error *open_base(struct bench *bench, const struct run *commit)
{
    tell_progress(bench, "Building the base, %.7s", atom_text(commit->commit));
    struct error *error = prepare_base(bench, commit);
    if (error)
        checkout_deinit(&bench->checkout);
    return error_wrap(error, "the base, %.7s", atom_text(commit->commit));
}

void close_base(struct bench *bench)
{
    const struct tree *tree = bench_tree(bench, SIDE_BASE);
    if (tree)
        warn_of(bench, run_cleanup(&bench->suite->cleanup, &bench->suite->settings, tree->folder));
    checkout_deinit(&bench->checkout);
}

static struct error *find_base_commit(struct bench *bench)
{
    const char *revision = bench->options->against, *folder = atom_text(bench->home.folder);
    struct run *run = &bench->runs[SIDE_BASE];
    if (!bench->home.in_git)
        return error_new("--against needs a git repository, and %s is in none that git can read",
                         folder);
    if (!git_describe(folder, revision, run))
        return error_new("git knows no commit \"%s\"; a shallow clone may need `git fetch` first",
                         revision);
    run->host = bench->home.run.host;
    bench->outcome.names[SIDE_BASE] = describe_run(run, revision);
    if (GIT_ANSWER(folder, "rev-list", "-1", atom_text(run->commit), "^HEAD", "--"))
        warn_of(bench,
                error_new(
                    "%s has commits that this tree lacks, and undoing them counts as a change too; "
                    "`--against $(git merge-base %s HEAD)` leaves them out",
                    revision, revision));
    ARRAY_EACH(benchmark, &bench->suite->benchmarks)
        if (strstr(atom_text(benchmark->command),
                   atom_text(atom_printf("%s/", atom_text(bench->home.root)))))
            warn_of(bench, error_new("%s names the working tree by its absolute path, so the base "
                                     "uses those files too",
                                     atom_text(benchmark->name)));
    return NULL;
}

static bool base_lacks(const struct bench *bench, atom name)
{
    SCOPED(suite_deinit) struct suite own;
    bool lacks = read_base_suite(bench, &own);
    ARRAY_EACH(benchmark, &own.benchmarks)
        lacks &= benchmark->name != name;
    return lacks;
}

typedef ARRAY(struct capture) capture_list;

static void run_benchmark(struct bench *bench, const struct benchmark *benchmark,
                          const atom_list *labels, capture_list *captures)
{
    struct error *errors[SIDES] = {0};
    tell_progress(bench, "%s: setting up", atom_text(benchmark->name));
    for (enum side side = 0; side < SIDES; side++)
        if (bench_tree(bench, side))
            errors[side] = run_steps("setup", &benchmark->setup, &benchmark->settings,
                                     bench_tree(bench, side)->folder);
    time_benchmark(bench, benchmark, errors);
    for (enum side side = 0; side < SIDES; side++) {
        if (!bench_tree(bench, side))
            continue;
        for (size_t i = 0; i < labels->count && !errors[side] && !errors[SIDE_NEW]; i++) {
            struct capture capture;
            struct error *error =
                record_profile(bench, benchmark, side, labels->items[i], 1, &capture);
            if (!error)
                ARRAY_PUSH(captures, capture);
            warn_of(bench, error);
        }
        warn_of(bench, error_wrap(run_cleanup(&benchmark->cleanup, &benchmark->settings,
                                              bench_tree(bench, side)->folder),
                                  "%s", atom_text(benchmark->name)));
    }
    for (enum side side = 0; side < SIDES; side++) {
        if (errors[side])
            ARRAY_PUSH(&bench->outcome.failures,
                       (struct failure){benchmark->name, atom_of_string(errors[side]->message),
                                        side,
                                        side == SIDE_BASE && base_lacks(bench, benchmark->name)});
        error_destroy(errors[side]);
    }
}

static struct error *load_stored_base(struct bench *bench)
{
    const struct bench_options *options = bench->options;
    if (options->against || (!options->base && access(options->database, F_OK) != 0))
        return NULL;
    SCOPED(database_close) struct db db = {0};
    TRY(database_open(&db, options->database));
    return load_baseline(bench, &db);
}

static void conclude(struct bench *bench)
{
    judge(&bench->outcome.trials);
    ARRAY_EACH(trial, &bench->outcome.trials) {
        size_t base = trial->sides[SIDE_BASE].values.count,
               new = trial->sides[SIDE_NEW].values.count;
        if (trial->ruling == RULING_INCONCLUSIVE && isnan(trial->low_pct) && !trial_is_cpu(trial)) {
            warn_of(bench, error_new("with %zu and %zu runs no change can be significant; that "
                                     "takes at least 4 a side",
                                     base, new));
            break;
        }
    }
    explain_regressions(bench);
}

// Profiles are read last: they make sonde larger, and with it the launchers.
static struct error *measure(struct bench *bench, const atom_list *labels)
{
    if (bench->options->against)
        TRY(open_base(bench, &bench->runs[SIDE_BASE]));
    SCOPED(array_deinit) capture_list captures = {0};
    struct machine_load before = read_machine_load();
    ARRAY_EACH(benchmark, &bench->suite->benchmarks)
        if (!interrupt_pending())
            run_benchmark(bench, benchmark, labels, &captures);
    if (interrupt_pending())
        return error_new("interrupted");
    check_noise(bench, before);
    ARRAY_EACH(capture, &captures)
        warn_of(bench, read_profile(bench, capture));
    TRY(load_stored_base(bench));
    conclude(bench);
    return NULL;
}

static struct error *run_in_trees(struct bench *bench)
{
    const struct suite *suite = bench->suite;
    SCOPED(array_deinit) atom_list labels = {0};
    TRY(plan_profiles(bench, &labels));
    TRY(tree_find(bench->options->folder, &bench->home));
    bench->live = true;
    bench->runs[SIDE_BASE] = UNKNOWN_RUN;
    bench->runs[SIDE_NEW] = bench->home.run;
    bench->runs[SIDE_NEW].label = atom_of_string(bench->options->label);
    bench->outcome.names[SIDE_NEW] = describe_run(&bench->runs[SIDE_NEW], NULL);
    if (bench->options->against)
        TRY(find_base_commit(bench));
    if (bench->options->base) // A slip is found now, and not after the runs.
        TRY(load_stored_base(bench));
    TRY(scratch_init(&bench->scratch, temporary_folder()));
    tell_progress(bench, "Building");
    TRY(build(suite, &bench->home));
    struct error *error = run_steps("setup", &suite->setup, &suite->settings, bench->home.folder);
    error = error ?: measure(bench, &labels);
    close_base(bench);
    warn_of(bench, run_cleanup(&suite->cleanup, &suite->settings, bench->home.folder));
    return error;
}

struct error *bench_run(struct bench *bench)
{
    int64_t started_ns = clock_ns(CLOCK_REALTIME);
    interrupt_defer();
    struct error *error = run_in_trees(bench);
    scratch_deinit(&bench->scratch);
    bench->options->progress(NULL);
    interrupt_resume();
    bench->runs[SIDE_BASE].measured_ns = bench->runs[SIDE_NEW].measured_ns = started_ns;
    return error;
}

struct error *bench_review(struct bench *bench, const char *selector)
{
    SCOPED(database_close) struct db db = {0};
    TRY(database_open(&db, bench->options->database));
    struct run *run = &bench->runs[SIDE_NEW];
    TRY(history_find_run(&db, selector, run));
    SCOPED(array_deinit) measurement_list rows = {0};
    database_measurements(&db, run->id, &rows);
    add_stored_trials(bench, &rows);
    if (!bench->outcome.trials.count && !db.error)
        return error_usage("no benchmark of run \"%s\" fits --filter", selector);
    bench->outcome.names[SIDE_NEW] = describe_run(run, NULL);
    TRY(load_baseline(bench, &db));
    TRY(tree_find(bench->options->folder, &bench->home));
    conclude(bench);
    bench->options->progress(NULL);
    return NULL;
}

void bench_deinit(struct bench *bench)
{
    ARRAY_EACH(profile, &bench->profiles) {
        model_deinit(profile->model);
        free(profile->model);
    }
    array_deinit(&bench->profiles);
    map_deinit(&bench->bases);
    bench_outcome_deinit(&bench->outcome);
}
