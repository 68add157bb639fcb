// provenance.h: finds the very files and kernel that were recorded, or says why it cannot.
#pragma once

#include "symbols/module.h"

// Opens the binary of a MODULE_FILE or MODULE_VDSO. It stays closed if it would give wrong names.
enum module_problem open_recorded_binary(const struct provenance *provenance,
                                         const struct module_key *key, struct elf_file *file_out);

void load_recorded_kernel(const struct provenance *provenance, struct kernel_symbols *kernel);

// What to add to a recorded address in the kernel, or its module at `path`, to look it up.
enum module_problem place_in_kernel(const struct provenance *provenance,
                                    const struct kernel_symbols *kernel, atom path,
                                    uint64_t *shift_out);
