// checkout.h: the trees that benchmarks run in: the user's own, and a commit's in a temporary
// place.
#pragma once

#include "base/error.h"
#include "model/events.h"
#include "model/preset.h"

struct tree {
    atom root;   // Of the repository; without one, the same as `folder`.
    atom folder; // Where commands run.
    atom prefix; // `folder` from `root`: "", or ending in '/'.
    bool in_git;
    struct run run; // Its commit.
};

// The working tree around `folder`.
MUST_CHECK struct error *tree_find(const char *folder, struct tree *tree_out);

// A folder that is removed with all that is in it.
struct scratch {
    atom path;
};

MUST_CHECK struct error *scratch_init(struct scratch *scratch, const char *parent);
void scratch_deinit(struct scratch *scratch);

struct worktree {
    atom repository, path;
};

struct checkout {
    struct tree tree;
    struct scratch scratch;
    ARRAY(struct worktree) worktrees; // The commit's, then those of its submodules.
};

// Checks `commit` out, on the same file system as `home` if that can be done, and gives it the
// files of `home` that match `inputs`. `checkout` must start zeroed, and needs `checkout_deinit`
// even on failure.
MUST_CHECK struct error *checkout_init(struct checkout *checkout, const struct tree *home,
                                       const struct run *commit, const atom_list *inputs);
void checkout_deinit(struct checkout *checkout);
