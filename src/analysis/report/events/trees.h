// trees.h: the trees of `sonde calls --event` for as many events as a page has room for.
#pragma once

#include "analysis/events/slowest.h"
#include "analysis/events/tree.h"
#include "analysis/report/page.h"
#include "events/log/slices.h"

struct event_tree {
    size_t root;                // An index among the roots.
    size_t members;             // With the root.
    struct results results;     // The table `tree`, if there are more members than the root.
    struct family_part largest; // Only for the first root.
};

typedef ARRAY(struct event_tree) tree_list;

void trees_deinit(tree_list *trees);

// Makes the trees of `roots`, of which the first matter most, and gives them in that order. Those
// that are too large are left out. All ranks call this together, and only rank 0 has roots.
MUST_CHECK struct error *make_trees(const struct page *page, struct log_slices *slices,
                                    event_list *roots, tree_list *trees_out);
