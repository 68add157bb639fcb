// debug_sections.h: opens DWARF that may be compressed, as that of distributions is.
#pragma once

#include "symbols/elf_file.h"

#include <elfutils/libdw.h>

// libdw would inflate every section with zlib. This takes a third of the time: it uses ISA-L, and
// leaves out what describes variables and macros. The file holds the buffers. NULL without DWARF.
Dwarf *debug_sections_open(struct elf_file *file);
