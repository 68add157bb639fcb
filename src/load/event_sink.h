// event_sink.h: reads inputs event by event, for the verbs that need no model.
#pragma once

#include "load/load.h"

// A sink that keeps losses and ignores all else. Replace the functions that matter.
struct event_sink {
    struct sink sink;
    loss_map losses;
};

void event_sink_init(struct event_sink *sink);
void event_sink_deinit(struct event_sink *sink);

// Reads `inputs` into the sinks of `options`, which are event sinks, and joins their losses,
// sorted, in the first. A stored run is refused.
MUST_CHECK struct error *read_events(const string_list *inputs, const struct read_options *options);
