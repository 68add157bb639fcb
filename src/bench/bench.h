// bench.h: one `sonde bench`: measures a suite, judges it against a base, and explains what got
// worse.
#pragma once

#include "analysis/bench/outcome.h"
#include "bench/checkout.h"
#include "bench/suite.h"

struct bench_options {
    const char *folder;   // Where the suite runs.
    const char *database; // It need not exist.
    const char *label;    // For the stored run; optional.
    const char *against;  // A revision to build and run as the base. Else the base is stored:
    const char *base;     // a selector, or NULL for each benchmark's latest run;
    int64_t last;         // and how many runs to take the median of.
    const struct pattern *filter; // Of a stored run's benchmarks.
    atom_list profilers;          // Collectors and outside profilers to run on every benchmark.
    bool own_build;               // The suite's build was given for both sides.
    bool explain;
    void (*progress)(const char *doing); // NULL says that it is over.
};

struct stored_profile {
    enum side side;
    struct model *model;
    bool fresh; // Else it came from the database.
};

// The stored run that is a benchmark's base; of several, the latest that differs from the new side.
struct stored_base {
    atom key; // The benchmark.
    struct run run;
    bool differs;
};

struct bench {
    const struct bench_options *options;
    const struct suite *suite;
    struct results *results; // For warnings.

    struct tree home;
    struct checkout checkout; // Of the base, while it is needed.
    struct scratch scratch;
    struct run runs[SIDES]; // The base's is known only with `against`.
    bool live;              // The new side is the working tree, and can be run.
    MAP(struct stored_base) bases;
    ARRAY(struct stored_profile) profiles;
    struct bench_outcome outcome;
};

// Runs the suite in the working tree. A benchmark that fails is among the outcome's failures, and
// no error. Nothing temporary is left, even after an interruption.
MUST_CHECK struct error *bench_run(struct bench *bench);

// Judges the stored run `selector` instead, and runs nothing.
MUST_CHECK struct error *bench_review(struct bench *bench, const char *selector);

// Stores what `bench_run` found in one transaction, then prunes old profiles.
MUST_CHECK struct error *bench_save(const struct bench *bench);

void bench_deinit(struct bench *bench);
