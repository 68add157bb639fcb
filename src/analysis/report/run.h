// run.h: the parts of the page of one run.
#pragma once

#include "analysis/asm/asm.h"
#include "analysis/calls.h"
#include "analysis/heap/heap.h"
#include "analysis/io/io.h"
#include "analysis/report/steps.h"

#define REPORT_NEEDS \
    (IO_NEEDS | CALLS_NEEDS | HEAP_NEEDS | NEED_FILE_TIMELINE | NEED_SAMPLE_TIMELINE)
#define REPORT_CODE_NEEDS (NEED_CODE | NEED_LISTINGS)

// Adds every part that the model has something for. `base` may be NULL; with it, the flame graphs
// can show their change. Of `code`, only the way to source text is used.
void report_run(struct page *page, const struct model *model, const struct model *base,
                const struct asm_options *code);

// Adds the table `run`: what was run, where and at which commit.
void report_facts(const struct model *model, struct results *results);

// The rest is for the files of this folder.

// tracks.c: the part `timeline`, with a table for each track and in it a row for each step.
void report_tracks(struct page *page, const struct model *model, const struct steps *steps);

// heat_map.c: adds the table `heat_map`, of I/O time by process and step.
void report_heat_map(struct page *page, const struct model *model, const struct steps *steps,
                     struct results *results);

// listings.c: the part `code`, and a part `listing` for each of the hottest symbols.
void report_code(struct page *page, const struct model *model, const struct asm_options *options);
