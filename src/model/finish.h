// finish.h: joins what the builders gathered, and settles all that depends on the whole run.
#pragma once

#include "model/builder.h"

// Spends the builders, which the caller still deinitialises; so too `*model_out`, even on failure.
// The model may be empty. With peers, every rank must call it, and only rank 0 gets a whole model.
MUST_CHECK struct error *model_finish(struct builder *builders, size_t count,
                                      const struct query *query, struct model *model_out);
