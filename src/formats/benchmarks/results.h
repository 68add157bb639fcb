// results.h: what the readers of other benchmark runners' JSON share.
#pragma once

#include "formats/json_source.h"

#include <math.h>

struct result_list {
    measurement_list raw;
    // Stand in for the raw values of a measure that has none. Of several, the last counts.
    measurement_list summaries;
    // The `stddev` of these belongs to the summary of the same measure.
    measurement_list spreads;
    struct run run;
    bool describes_run;
};

typedef void result_decoder(const struct source *source, void *list, const struct json_batch *batch,
                            const struct json *root);

// `array` is the member that holds the results.
MUST_CHECK struct error *read_results(struct source *source, const char *array,
                                      result_decoder *decode);

// The run's facts, to fill in.
struct run *result_run(struct result_list *list);

// A finite number, which may be written as a string, times 10^`scale`; else NaN.
double json_real(const struct json *value, int scale);

// Nanoseconds since 1970; else 0.
int64_t json_instant(const struct json *value);

// A text that is not empty; else 0.
atom json_name(const struct json *value);

static inline struct measure measure_named(atom benchmark, const char *metric, const char *unit)
{
    return (struct measure){benchmark, atom_of_string(metric), atom_of_string(unit),
                            .lower_is_better = true};
}

// Does nothing, and returns false, if `value` is NaN or the measure has no benchmark.
bool result_add(measurement_list *list, const struct measure *measure, double value, double stddev);

// Counts a result that lacks its name or its value.
void result_skipped(const struct source *source, const struct json_batch *batch);

// Warns that a benchmark failed, and how: `how` follows its name.
void result_failed(const struct source *source, atom benchmark, const char *how);
