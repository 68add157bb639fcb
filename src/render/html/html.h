// html.h: a page as one HTML file, with its styles, scripts and data inside.
#pragma once

#include "analysis/report/page.h"

// False if sonde was built without uPlot. The page then says so in place of each chart.
bool html_has_charts(void);

void render_html(const struct page *page, struct text *out);
