// export.h: the targets of `sonde export` that write single events, and the steps they share.
#pragma once

#include "cli/common.h"
#include "load/event_sink.h"

MUST_CHECK struct error *export_chrome(const struct args *args);
MUST_CHECK struct error *export_allocations(const struct args *args);

// Reads the operands on one thread, so that events come in the same order every time.
MUST_CHECK struct error *export_events(const struct args *args, const struct load_options *options,
                                       struct event_sink *events);

// Warns of the sink's losses.
void export_warn(const struct args *args, const struct event_sink *events);
