// tar.h: the regular files of a tar archive, one after another, without unpacking them.
#pragma once

#include "input/stream.h"

struct tar;

// `head` is the start of a stream: 512 bytes or more, if it has them.
bool tar_sniff(struct slice head);

// Borrows `stream`, on which damage to the archive is noted.
struct tar *tar_create(struct stream *stream);
void tar_destroy(struct tar **tar);

// Gives the next file, or NULL in `*member_out` at the end. Destroy it before asking again;
// its name is valid until then.
MUST_CHECK struct error *tar_next(struct tar *tar, const char **name_out,
                                  struct stream **member_out);
