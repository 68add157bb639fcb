// encoding.h: text as Windows saves it.
#pragma once

#include "input/stream.h"

// Drops a byte order mark. If that says UTF-16, replaces `*stream` by one that gives UTF-8.
MUST_CHECK struct error *decode_text(struct stream **stream);
