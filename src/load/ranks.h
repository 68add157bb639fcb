// ranks.h: loading on many processes. Rank 0 runs the verb, and the others serve its loads.
#pragma once

#include "base/peers.h"
#include "load/load.h"

// On rank 0, makes every later `load` share out its files. NULL ends that, and the serving.
void ranks_lead(struct peers *peers);

// On every other rank. It returns when rank 0 is done, which reports all errors.
void ranks_serve(struct peers *peers);

// For `load`: asks the other ranks to read their part of `files`, and returns them. NULL if there
// are none, or they cannot help.
struct peers *ranks_enlist(const file_list *files, const struct load_options *options,
                           const preset_list *presets);
