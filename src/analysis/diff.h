// diff.h: what changed between two runs.
#pragma once

#include "analysis/table.h"
#include "model/model.h"

// Adds the table `changes`, largest change first.
void analyse_changes(const struct model *base, const struct model *new, struct results *results);
