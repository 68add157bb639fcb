// pattern.h: regular expressions, in PCRE2's syntax. `^` and `$` match at every line.
#pragma once

#include "base/error.h"
#include "model/measurements.h"

struct pattern;

MUST_CHECK struct error *pattern_create(const char *expression, struct pattern **pattern_out);
// Takes its address, to serve SCOPED.
void pattern_destroy(struct pattern **pattern);

// The first group of the last match, or all of it if there is no group. `data` is NULL without one.
struct slice pattern_last_match(const struct pattern *pattern, struct slice text);

// Whether the benchmark's name or one of its tags matches.
bool measure_matches(const struct measure *measure, const struct pattern *pattern);
