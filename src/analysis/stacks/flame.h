// flame.h: the boxes of a flame graph: where each lies and what it stands for, but not its looks.
#pragma once

#include "analysis/stacks/tree.h"

enum {
    MAX_FLAME_BOXES = 20000,
    MAX_FLAME_ROWS = 1000,
};

struct flame_options {
    double least_share; // Of the whole width. Thinner boxes are left out.
    bool compared;      // The tree has a base.
    bool normalised;    // The base is scaled to the new total.
};

struct flame_box {
    const struct node *node;
    atom name;
    uint32_t row;              // 0 for a root.
    double start, width;       // As shares of the whole width.
    double change, own_change; // New less scaled base, as shares of the new total.
    struct amount vanished;    // In the second tree, what the base had; else 0.
};

// The tree under the root `all`. In a comparison, a second one under `vanished` follows on the
// same scale, with the stacks that only the base has.
struct flame {
    ARRAY(struct flame_box) boxes; // Each before its children, from the left.
    uint32_t rows;
    int64_t left_out;      // Boxes too thin, too deep or too many. They count in their parents.
    double largest_change; // In either direction.
};

// Borrows `tree`.
void flame_init(struct flame *flame, const struct call_tree *tree,
                const struct flame_options *options);
void flame_deinit(struct flame *flame);
