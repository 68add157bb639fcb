// svg.h: a flame graph as one SVG file. It is a whole picture without its script, which adds zoom
// and search.
#pragma once

#include "analysis/stacks/flame.h"
#include "render/flame/colours.h"

#include <stdio.h>

enum {
    SVG_MARGIN = 10,
};

// Texts may be NULL, but for the title.
struct svg_options {
    const char *title, *subtitle, *notes;
    const char *count_name; // What to call the weights, in place of their unit.
    const char *name_type;  // Comes before the name in the line of details.
    const char *font;
    const char *background; // #rrggbb
    int width, row_height;
    double font_size, font_width; // The second as a share of the first.
    enum palette palette;
    bool by_prefix, inverted, negated;
};

// `base` is NULL unless the graph is a comparison.
void render_flame(const struct flame *flame, const struct metric *metric, const struct metric *base,
                  const struct svg_options *options, FILE *out);
