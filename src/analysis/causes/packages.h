// packages.h: the packages that each side used, and which of them differ.
#pragma once

#include "analysis/diff/side.h"
#include "base/containers/map.h"
#include "runtimes/runtime.h"

struct package {
    atom key;                       // Its name.
    struct release releases[SIDES]; // Without a name on a side that did not use it.
    bool is_replaced;               // Its versions differ, though only one is still on disk.
};

struct packages {
    MAP(struct package) all;
    MAP(struct packaged_file) files;
    MAP(struct { atom key; }) base_modules;
    atom_list jars[SIDES];
};

void packages_deinit(struct packages *packages);

// Each notes that the side used it.
void packages_add_file(struct packages *packages, atom path, enum side side);
void packages_add_frame(struct packages *packages, const struct frame *frame, enum side side);

// After all frames: looks in the base's binaries for the packages that only the new side's samples
// show. A package that is compiled in may have been too quick for any sample of the base.
void packages_find_unsampled(struct packages *packages);

// The frame's package, if both sides use that in different versions; else NULL.
const struct package *find_upgrade(struct packages *packages, const struct frame *frame,
                                   enum side side);

// Such as "lexer 3.1 → 3.2".
atom describe_upgrade(const struct package *package);

// All that differ, or that only the new side used, joined by commas; or 0.
atom list_upgrades(const struct packages *packages);
