// sources.h: the source lines and inlined calls behind an address, from DWARF.
// A compilation unit is indexed when the first address in it is asked for.
#pragma once

#include "base/atom.h"
#include "symbols/ranges.h"

#include <elfutils/libdw.h>

// Members are 0 where unknown.
struct source_frame {
    atom function, file;
    uint32_t line;
};

// The innermost inlined function first, and last the function that the compiler emitted.
typedef ARRAY(struct source_frame) source_chain;

struct sources {
    range_list ranges; // Their items index `units`.
    ARRAY(struct source_unit) units;
};

// Borrows `dwarf`, which may be NULL.
void sources_init(struct sources *sources, Dwarf *dwarf);
void sources_deinit(struct sources *sources);

// Appends at least one frame. The last has no function where the symbol table has a fuller name.
void sources_find(struct sources *sources, uint64_t address, source_chain *chain);
