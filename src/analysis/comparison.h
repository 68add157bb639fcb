// comparison.h: the figures of several runs side by side. A run's model is needed only while it is
// being added, so many repetitions take little memory.
#pragma once

#include "analysis/side.h"
#include "analysis/statistics.h"
#include "analysis/table.h"
#include "model/model.h"

#define COMPARISON_NEEDS NEED_SAMPLES
#define WHOLE_SHARE INT64_C(1000000000000) // The amount that is 100% in UNIT_PERCENT.

// What makes a figure differ between two runs of the same program.
enum nature {
    NATURE_EXACT,   // Nothing need: a count, or bytes.
    NATURE_TIMED,   // The machine's load.
    NATURE_SAMPLED, // Where the samples happened to fall.
};

struct figure_key {
    atom domain, name, metric;
};

struct figure {
    struct figure_key key; // `name` is 0 for the total of a domain's metric.
    atom whole;            // The metric whose total this is a share of.
    enum unit unit;
    enum nature nature;
    ARRAY(int64_t) amounts[SIDES]; // By run; shorter if the last runs do not have it.
    int64_t samples[SIDES];        // Of all runs together.
    size_t runs_with[SIDES];       // The runs that have it.
};

struct comparison {
    MAP(struct figure) figures;
    size_t runs[SIDES];
    atom samplings[2]; // How GPU code was first sampled, and the first way that differs; or 0.
};

void comparison_add(struct comparison *comparison, enum side side, const struct model *model);
void comparison_deinit(struct comparison *comparison);

// NULL if no run has it.
const struct figure *comparison_find(const struct comparison *comparison, struct figure_key key);
