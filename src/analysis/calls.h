// calls.h: operations by name.
#pragma once

#include "analysis/table.h"
#include "model/model.h"

#define CALLS_NEEDS NEED_LATENCY

// Adds the table `calls`, longest first.
struct table *analyse_calls(const struct model *model, struct results *results);
