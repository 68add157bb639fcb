// causes.h: ranks what explains a regression, from the profiles of both sides.
#pragma once

#include "analysis/bench/counts.h"
#include "analysis/bench/judge.h"

// What the timed runs showed.
struct regression {
    const trial_list *trials;
    const struct trial *trial; // The measure to explain.
};

// A function of the user's, or else a program or a library's function, with all that it adds.
struct suspect {
    struct suspect_key {
        atom culprit, path, stranger;
    } key;
    struct amounts effect;
    double by_expense[EXPENSES];    // Rises of the effect.
    double spent[EXPENSES][SIDES];  // As in `struct entry`.
    struct entry leaders[EXPENSES]; // Those that rose most. They have no `effect`.
    double leads[EXPENSES];
    struct rise rise;
    double share_pct; // NaN if the profiles do not reproduce the regression.
};

struct explanation {
    bool profiled;                // Both sides have the profiles for it.
    bool reproduced;              // They differ by about as much as the timed runs did.
    bool settled;                 // More of them are unlikely to change the first cause.
    bool wants_calls, wants_heap; // Such profiles would tell more.
    double profiled_pct;          // The change between them.
    double expected;              // The rise in the timed runs, in the unit of the effects.
    MAP(struct suspect) suspects; // Those that stand clear of noise, largest first.
    count_map counts;
};

// `*explanation_out` needs `explanation_deinit`.
void find_causes(const struct regression *regression, const struct evidence *evidence,
                 struct project *project, struct explanation *explanation_out);
void explanation_deinit(struct explanation *explanation);

static inline bool regression_is_of_memory(const struct regression *regression)
{
    return trial_is(regression->trial, "peak_rss");
}

// Another of the same benchmark's measures; or NULL.
static inline const struct trial *regression_trial(const struct regression *regression,
                                                   const char *metric)
{
    return find_trial(regression->trials, regression->trial->measure.benchmark, metric);
}
