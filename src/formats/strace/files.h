// files.h: reads from a call's text which file it touches.
#pragma once

#include "formats/descriptors.h"
#include "formats/strace/lines.h"

// Sets the call's file and offset, and its kind if the file is a pipe, a socket or the like; then
// updates `files`. Returns false if the call uses a descriptor of which nothing is known.
bool follow_files(struct open_files *files, const struct file_rule *rule,
                  const struct outcome *outcome, struct text *scratch, struct call *call);
