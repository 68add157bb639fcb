// builders.h: the first exchange between ranks, when all have read their files.
//
// Rank 0 gets every table. The other ranks get back the outline of the whole run (its processes,
// sites, names and epochs), from which each works out the same grid and operations. So each can
// replay its own journals, which are never sent. results.c has the second exchange.
#pragma once

#include "base/peers.h"
#include "model/builder.h"

// Whether the builder has journals that only rank 0 can replay, so that it must read all files.
bool builder_needs_root(const struct builder *builder);

// The last builder must be empty. It gets what the other ranks have.
void builders_exchange(struct peers *peers, struct builder *builders, size_t count);
