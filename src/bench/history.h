// history.h: what a database knows of its benchmarks over time, and the profiles that go with them.
// A run's verdicts and causes come from `database_judgements` and `database_causes`.
#pragma once

#include "analysis/bench/change_points.h"
#include "store/database.h"

// One commit. If it was measured several times their values are pooled, and `run` is the latest.
// A run without a commit is a point of its own.
struct point {
    struct run run;
    int64_t at_ns;        // The commit's time, else the run's, since 1970; or 0.
    int64_t first_run_id; // Orders points of one time.
    real_list values;
    struct estimate estimate;
    double stddev; // Of `values`, or as the source gave it; or NaN.
};

// One measure of one command, on one host and branch. Runs without a branch, as of a detached HEAD,
// count for the branch that has the most runs.
struct series {
    struct measure measure; // With the suite and tags of its latest run.
    atom host, branch;
    ARRAY(struct point) points; // Oldest first.
    change_point_list changes;  // Indexes are those of `points`.
};

struct history {
    ARRAY(struct series) series; // By benchmark, metric, unit, command, host and branch.
    int64_t dirty_runs;          // These were left out.
};

// `least_pct` is the smallest change that makes a change point. `*history_out` must start zeroed.
MUST_CHECK struct error *history_load(struct db *db, double least_pct, struct history *history_out);
void history_deinit(struct history *history);

typedef ARRAY(struct run) run_list;

// Adds the runs that hold measurements, dirty ones too, in the order they were stored.
MUST_CHECK struct error *history_runs(struct db *db, run_list *runs);

// The run that `selector` names, as for `database_find_run`. It must hold measurements.
MUST_CHECK struct error *history_find_run(struct db *db, const char *selector, struct run *run_out);

// Adds the profiles of run `id`: of one benchmark, or for 0 of all. Each is one execution, to be
// loaded as "DATABASE:ID". Its `label` lists its collectors, as in "cpu,wait", or names its
// profiler.
MUST_CHECK struct error *history_profiles(struct db *db, int64_t id, atom benchmark,
                                          run_list *profiles);
