// decompress.h: sees through gzip, zstd and LZ4, recognised by content.
// Every member or frame is read. Damage is noted on the stream; gzip goes on at the next member.
#pragma once

#include "input/stream.h"

// Replaces `*stream` by one that gives its decompressed bytes. Plain data is left as it is.
MUST_CHECK struct error *decompress(struct stream **stream);
