// folded.h: a call tree as folded stacks.
#pragma once

#include "analysis/stacks/tree.h"

#include <stdio.h>

enum folded_columns {
    ONE_COLUMN,
    TWO_COLUMNS,        // The base, then the new run.
    NORMALISED_COLUMNS, // ... with the base scaled to the new total, and rounded down.
};

// One line for each stack, sorted bytewise. The tree must be named with `folded`.
void render_folded(const struct call_tree *tree, enum folded_columns columns, FILE *out);
