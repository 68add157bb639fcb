// steps.h: the parts of `bench_run`. Private to bench/.
#pragma once

#include "analysis/bench/causes.h"
#include "bench/bench.h"
#include "bench/history.h"

// NULL if that side cannot be run.
static inline const struct tree *bench_tree(const struct bench *bench, enum side side)
{
    if (side == SIDE_NEW)
        return bench->live ? &bench->home : NULL;
    return bench->checkout.tree.root ? &bench->checkout.tree : NULL;
}

static inline const char *side_name(enum side side)
{
    return side == SIDE_BASE ? "base" : "new";
}

// bench.c
PRINTF_LIKE(2) void tell_progress(const struct bench *bench, const char *format, ...);
// Makes `commit` the base's tree, built and set up. After a failure there is none.
MUST_CHECK struct error *open_base(struct bench *bench, const struct run *commit);
void close_base(struct bench *bench);
// Adds it to the warnings, unless it is there already, and destroys it. NULL is ignored.
void warn_of(struct bench *bench, struct error *error);

// timing.c
// Adds the benchmark's trials to the outcome. A side that fails gets its error, and is run no more;
// one that has an error already is not run at all.
void time_benchmark(struct bench *bench, const struct benchmark *benchmark, struct error **errors);

// health.c
struct launcher;
// Warns if the output of a run on each side shows a crash, or differs greatly. Either may be NULL.
void check_outputs(struct bench *bench, atom benchmark, const struct launcher *const *launchers);
// Warns of processes in the profile that a fault's signal ended.
void check_processes(struct bench *bench, enum side side, const struct model *profile);
struct machine_load {
    int64_t at_ns, busy_ns, own_ns;
};
struct machine_load read_machine_load(void);
// Warns of other work since `before`, and of times that scatter.
void check_noise(struct bench *bench, struct machine_load before);

// baseline.c
// Adds a trial for each measure in `rows`, which are the new side.
void add_stored_trials(struct bench *bench, const measurement_list *rows);
// Gives the trials their base from the database. A stored new side has only earlier runs before it.
MUST_CHECK struct error *load_baseline(struct bench *bench, struct db *db);
// Such as "main (1a2b3c4)".
atom describe_run(const struct run *run, const char *name);

// profiles.c
struct capture {
    enum side side;
    atom benchmark, label;
    atom path;
    bool recounted; // Calls that it lost will be counted again, and need no warning.
};
// `label` is collectors joined by commas, or an outside profiler. The command runs `repeat` times.
MUST_CHECK struct error *record_profile(struct bench *bench, const struct benchmark *benchmark,
                                        enum side side, atom label, int64_t repeat,
                                        struct capture *capture_out);
// Adds it to the bench's profiles.
MUST_CHECK struct error *read_profile(struct bench *bench, const struct capture *capture);
// Runs it once under ptrace, which alone sees how every process ends, and warns of crashes.
void look_for_crashes(struct bench *bench, const struct benchmark *benchmark, enum side side);
// Adds the profiles that the database has of a run's benchmark.
MUST_CHECK struct error *load_profiles(struct bench *bench, enum side side, int64_t run_id,
                                       atom benchmark);
// The labels of the runs that the options ask for, for the caller to deinitialise.
MUST_CHECK struct error *plan_profiles(const struct bench *bench, atom_list *labels);

// explain.c
void explain_regressions(struct bench *bench);

// account.c
// `excuse` says why there are no profiles, if there are none.
void give_account(const struct regression *regression, const struct explanation *explanation,
                  struct project *project, const char *excuse, struct bench_outcome *outcome);

// sources.c
// What `project` reads: the two sides' commits in the user's repository.
struct comparison_sources {
    const struct tree *home;
    atom base, new; // `new` is 0 for the working tree.
    bool dirty;     // The working tree has uncommitted edits.
};
void project_init(struct project *project, const struct comparison_sources *sources);
// Adds the hunks and commits that touch `function`, and returns whether there are any. Unless
// `only_own`, that includes those of the definitions that it names.
bool add_clues_near(struct project *project, const struct user_function *function, bool only_own,
                    const struct clue *about, struct bench_outcome *outcome);
// Adds all commits between the sides and, if they changed little, all hunks.
void add_all_clues(struct project *project, const struct clue *about,
                   struct bench_outcome *outcome);
