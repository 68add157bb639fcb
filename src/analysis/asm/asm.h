// asm.h: the tables of `sonde asm`.
#pragma once

#include "analysis/asm/spots.h"
#include "base/error.h"

struct asm_options {
    const char *symbol; // NULL for all.
    bool by_line;
    // The text of a line of source, or 0 if it cannot be found.
    atom (*source_text)(void *sources, struct source_line at);
    void *sources;
};

// Fails if no symbol has that name.
MUST_CHECK struct error *analyse_asm(const struct model *model, const struct asm_options *options,
                                     struct results *results);

// The rest is for the files of this folder. `chosen` has a flag for each spot.

// lines.c
struct table *analyse_source_lines(const struct spots *spots, const bool *chosen,
                                   const struct asm_options *options, struct results *results);

// listing.c: adds `listing` for programs, and a table for each symbol for people.
struct table *analyse_listing(struct spots *spots, const bool *chosen,
                              const struct asm_options *options, struct results *results);
struct table *analyse_waits(const struct spots *spots, const bool *chosen, struct results *results);
