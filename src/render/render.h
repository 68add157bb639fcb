// render.h: results as text, Markdown, JSON or CSV.
#pragma once

#include "analysis/table.h"
#include "base/error.h"

#include <stdio.h>

enum output_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN,
};

#define OUTPUT_FORMATS "text|json|csv|markdown"

struct render_options {
    enum output_format format;
    const char *tables; // Names joined by commas, or NULL for the usual ones.
    bool limited;       // Else each format has its default.
    size_t limit;       // Rows in a table; 0 for all.
    bool colour;
};

// Fails, before writing anything, if a table that is named does not exist.
MUST_CHECK struct error *render(const struct results *results, const struct render_options *options,
                                FILE *out);
