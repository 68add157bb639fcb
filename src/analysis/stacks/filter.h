// filter.h: keeps or drops whole stacks by the names of their functions.
#pragma once

#include "base/error.h"
#include "model/model.h"

// Zeroed, it keeps everything.
struct stack_filter {
    ARRAY(struct pattern) patterns;
};

// A stack stays if, for each focus, one of its names matches, and none matches an ignore.
// `expression` is in PCRE2's syntax.
MUST_CHECK struct error *filter_add(struct stack_filter *filter, const char *expression,
                                    bool ignore);
void filter_deinit(struct stack_filter *filter);

// Removes the other rows from the model's samples.
MUST_CHECK struct error *filter_samples(const struct stack_filter *filter, struct model *model);
