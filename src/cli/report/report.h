// report.h: what the files of `sonde report` share.
#pragma once

#include "analysis/report/page.h"
#include "cli/common.h"

// Fills a page from `subject`. It is called again, with less room, if the page is too large.
typedef struct error *page_filler(struct page *page, void *subject);

// Writes the page where the options say, then its warnings.
MUST_CHECK struct error *write_page(const struct args *args, page_filler *fill, void *subject);

// run.c: the page of one run, or of its comparison with another.
MUST_CHECK struct error *write_run_page(const struct args *args);
