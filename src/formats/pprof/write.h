// write.h: samples as a gzip-compressed pprof profile.
#pragma once

#include "base/error.h"
#include "model/model.h"

#include <stdio.h>

// The rows of one metric, of which there is at least one.
struct pprof_metric {
    const struct sample_row *rows, *end;
    bool with_counts; // A second sample type holds the number of samples.
    bool is_default;
};

typedef ARRAY(struct pprof_metric) pprof_metrics;

MUST_CHECK struct error *pprof_write(const struct model *model, const pprof_metrics *metrics,
                                     FILE *out);
