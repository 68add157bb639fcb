// gate.h: limits on how much may grow, and the changes that break them.
#pragma once

#include "analysis/diff.h"

struct gate_rule {
    const char *text;  // As it was written.
    atom metric, name; // Shell patterns; 0 for all.
    double percent;
    int64_t least_count, least_ns, least_bytes; // Smaller growth passes.
};

typedef ARRAY(struct gate_rule) gate_rules;

// Parses `[METRIC][:NAME]=PERCENT%[,LEAST]...`, in which the part up to '=' is optional. Borrows
// `text`.
MUST_CHECK struct error *gate_parse(const char *text, struct gate_rule *rule_out);

// Adds the table `gate`, of the changes that break their rule, and warns of rules that cannot be
// broken. Returns an error of status EXIT_GATE that names them, or NULL if there are none.
MUST_CHECK struct error *gate_check(const gate_rules *rules, const struct changes *changes,
                                    struct results *results);
