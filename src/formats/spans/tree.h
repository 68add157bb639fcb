// tree.h: the self time and call path of each span in a forest, as samples of the metric `span`.
#pragma once

#include "formats/format.h"

#define NO_PARENT UINT32_MAX

struct span_node {
    int64_t start_ns; // Or NO_TIME.
    int64_t duration_ns;
    uint32_t parent; // An index, or NO_PARENT.
    uint32_t owner;  // For the caller.
    frame_id frame;
};

// Fills in the host, pid, tid and thread of a node's `owner`.
typedef void span_owner(const void *context, uint32_t owner, struct sample_key *key);

// Pushes a sample for each node. Its value is the node's duration, less the time in which any of
// its children ran. Parents that form a cycle or too long a chain are cut off, as a loss.
void push_span_tree(const struct source *source, struct span_node *nodes, size_t count,
                    span_owner *describe, const void *context);
