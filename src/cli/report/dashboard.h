// dashboard.h: what the two files of the dashboard share.
#pragma once

#include "bench/history.h"
#include "cli/report/report.h"

struct dashboard {
    struct db *db;
    const char *path; // NULL for a database that only this page uses, which has no profiles.

    struct history history;
    const struct results *cautions; // Optional.
};

// The first point of a series that the page has room for.
size_t first_shown_point(const struct page *page, const struct history *history,
                         const struct series *series);

// profiles.c: adds the table `profiles`, of all that the shown points have, and a part `profile`
// for each metric of those that there is room for.
MUST_CHECK struct error *add_history_profiles(struct page *page, const struct dashboard *dashboard,
                                              struct results *results);
