#include "render/flame/svg.h"

#include "base/units.h"
#include "render/escape.h"

#include <math.h>

enum {
    MAX_NAME_BYTES = 500,
    LABEL_INSET = 3,
    SHORTEST_LABEL = 3,
};

extern const char embedded_flame_js[], embedded_flame_css[];

struct picture {
    const struct flame *flame;
    const struct metric *metric, *base;
    const struct svg_options *options;
    int line;             // The height of a line of text around the graph.
    int top, bottom, end; // Of the graph, and of the picture.
    struct text out, name, details;
};

static void add_amount(struct picture *picture, const struct metric *metric, struct amount amount)
{
    struct text *out = &picture->details;
    const char *called = picture->options->count_name;
    struct value value = weight_value(metric, amount.value);
    if (metric_has_samples(metric)) {
        const char *noun = metric_count_name(metric);
        text_printf(out, "%s %.*s, ", format_count(amount.samples).text,
                    (int)strlen(noun) - (amount.samples == 1), noun);
    }
    if (!called && value.unit == UNIT_DURATION) {
        text_printf(out, "%s", format_duration(value.integer).text);
    } else if (!called && value.unit == UNIT_BYTES) {
        text_printf(out, "%s", format_bytes((double)value.integer).text);
    } else {
        struct slice unit = atom_slice(metric->unit);
        bool counted = slice_is(unit, "count");
        weight_write(out, amount.value, true);
        text_printf(out, " %s",
                    called
                        ?: counted && metric->samples        ? metric_count_name(metric)
                       : counted || slice_is(unit, "events") ? atom_slice(metric->name).data
                                                             : unit.data);
    }
}

static void add_share(struct picture *picture, const struct metric *metric, struct amount amount)
{
    add_amount(picture, metric, amount);
    text_printf(&picture->details, ", %.2f%%", weight_percent(amount.value, metric->total));
}

// In percent, and never -0.00.
static double shown_change(double change)
{
    return fabs(change) < 0.00005 ? 0 : 100 * change;
}

static void describe_box(struct picture *picture, const struct flame_box *box)
{
    struct text *out = &picture->details;
    const struct node *node = box->node;
    text_clear(out);
    if (box->vanished.value) {
        text_printf(out, "only in the base: ");
        add_share(picture, picture->base, box->vanished);
        return;
    }
    add_share(picture, picture->metric, node->total[SIDE_NEW]);
    if (picture->base) {
        text_printf(out, "; was ");
        add_share(picture, picture->base, node->total[SIDE_BASE]);
        text_printf(out, "; change %+.2f%%, self %+.2f%%", shown_change(box->change),
                    shown_change(box->own_change));
    }
}

// The longest start of `text` that has at most `bytes` bytes and takes at most `columns`.
static struct slice leading_part(struct slice text, size_t bytes, size_t columns)
{
    size_t size = 0;
    for (size_t used = 0; size < text.size;) {
        size_t length = utf8_length(slice_from(text, size)) ?: 1;
        used += length == 1 ? 1 : display_width((struct slice){text.data + size, length});
        if (used > columns || size + length > bytes)
            break;
        size += length;
    }
    return (struct slice){text.data, size};
}

// The length of valid UTF-8 to a script.
static size_t utf16_length(struct slice text)
{
    size_t length = 0;
    for (size_t i = 0; i < text.size; i++)
        length += ((text.data[i] & 0xc0) != 0x80) + ((unsigned char)text.data[i] >= 0xf0);
    return length;
}

static void add_label(struct picture *picture, double x, int y, double width)
{
    const struct svg_options *options = picture->options;
    double room = (width - LABEL_INSET) / (options->font_size * options->font_width);
    if (room < SHORTEST_LABEL)
        return;
    struct slice name = text_slice(&picture->name),
                 part = leading_part(name, SIZE_MAX, (size_t)room);
    if (part.size < name.size)
        part = leading_part(name, SIZE_MAX, (size_t)room - 1);
    text_printf(&picture->out, "<text x=\"%.1f\" y=\"%.1f\">", x + LABEL_INSET,
                y + (options->row_height - 1) / 2.0 + 0.35 * options->font_size);
    escape_xml(&picture->out, part);
    text_printf(&picture->out, "%s</text>", part.size < name.size ? "…" : "");
}

static uint32_t box_colour(const struct picture *picture, const struct flame_box *box)
{
    const struct svg_options *options = picture->options;
    double largest = picture->flame->largest_change;
    if (!picture->base)
        return box->row ? name_colour(options->palette, atom_slice(box->name), box->node->flags,
                                      options->by_prefix)
                        : NEUTRAL_COLOUR;
    if (box->vanished.value && box->node->total[SIDE_NEW].value)
        return NEUTRAL_COLOUR; // It is still there, and only leads to what vanished.
    double change = box->vanished.value          ? -1
                    : shown_change(largest) != 0 ? box->change / largest
                                                 : 0;
    return change_colour(options->negated ? -change : change);
}

static void add_box(struct picture *picture, const struct flame_box *box)
{
    const struct svg_options *options = picture->options;
    struct text *out = &picture->out;
    struct slice name = atom_slice(box->name), kept = leading_part(name, MAX_NAME_BYTES, SIZE_MAX);
    text_clear(&picture->name);
    escape_terminal(&picture->name, kept);
    text_add(&picture->name, slice_of(kept.size < name.size ? "…" : ""));
    describe_box(picture, box);

    double span = options->width - 2 * SVG_MARGIN;
    double x = SVG_MARGIN + span * box->start, width = span * box->width;
    int y = options->inverted ? picture->top + (int)box->row * options->row_height
                              : picture->bottom - (int)(box->row + 1) * options->row_height;
    text_printf(out, "<g data-box=\"%u %.9g %.9g %zu\"><title>", box->row, box->start, box->width,
                utf16_length(text_slice(&picture->name)));
    escape_xml(out, text_slice(&picture->name));
    text_add(out, slice_of(" ("));
    escape_xml(out, text_slice(&picture->details));
    text_printf(
        out, ")</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>", x,
        y, width > 2 ? width - 0.5 : width, options->row_height - 1, box_colour(picture, box));
    add_label(picture, x, y, width);
    text_add(out, slice_of("</g>\n"));
}

static void add_text(struct picture *picture, const char *id, int x, int y, const char *text)
{
    text_printf(&picture->out, "<text id=\"%s\" x=\"%d\" y=\"%d\">", id, x, y);
    escape_xml(&picture->out, slice_of(text));
    text_add(&picture->out, slice_of("</text>\n"));
}

static void add_attribute(struct picture *picture, const char *name, const char *value)
{
    text_printf(&picture->out, " %s=\"", name);
    escape_xml(&picture->out, slice_of(value));
    text_add_char(&picture->out, '"');
}

// What the line of details says while the pointer is on no box.
static const char *describe_graph(struct picture *picture)
{
    struct text *out = &picture->details;
    const struct amount *totals = picture->flame->boxes.items[0].node->total;
    text_clear(out);
    if (metric_has_samples(picture->metric) || !picture->metric->samples ||
        picture->metric->by_count)
        text_printf(out, "%s: ", atom_slice(picture->metric->name).data);
    add_amount(picture, picture->metric, totals[SIDE_NEW]);
    if (picture->base) {
        bool negated = picture->options->negated;
        text_printf(out, "; was ");
        add_amount(picture, picture->base, totals[SIDE_BASE]);
        text_printf(out, ". %s grew, %s shrank", negated ? "Blue" : "Red",
                    negated ? "red" : "blue");
    }
    text_add_char(out, '.');
    if (picture->flame->left_out)
        text_printf(out, " Too small to draw: %s.", format_count(picture->flame->left_out).text);
    return text_string(out);
}

static void add_head(struct picture *picture)
{
    const struct svg_options *options = picture->options;
    struct text *out = &picture->out;
    text_printf(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                "viewBox=\"0 0 %d %d\" font-size=\"%g\" data-margin=\"%d\" data-column=\"%g\"",
                options->width, picture->end, options->width, picture->end, options->font_size,
                SVG_MARGIN, options->font_size * options->font_width);
    add_attribute(picture, "font-family",
                  options->font ?: "Menlo, 'DejaVu Sans Mono', Consolas, monospace");
    add_attribute(picture, "data-name-type", options->name_type ?: "");
    text_printf(out, "%s>\n", options->background ? "" : " class=\"themed\"");
    if (options->notes) {
        text_add(out, slice_of("<desc>"));
        escape_xml(out, slice_of(options->notes));
        text_add(out, slice_of("</desc>\n"));
    }
    text_printf(out, "<style><![CDATA[\n%s]]></style>\n", embedded_flame_css);
    text_printf(out, "<rect id=\"background\" width=\"100%%\" height=\"100%%\" fill=\"%s\"/>\n",
                options->background ?: "#fdfcf9");
    add_text(picture, "title", options->width / 2, picture->line * 5 / 4, options->title);
    if (options->subtitle)
        add_text(picture, "subtitle", options->width / 2, picture->line * 9 / 4, options->subtitle);
    int baseline = picture->bottom + picture->line * 7 / 8;
    add_text(picture, "details", SVG_MARGIN, baseline, describe_graph(picture));
    add_text(picture, "reset", SVG_MARGIN, picture->top - picture->line / 2, "");
    add_text(picture, "matched", options->width - SVG_MARGIN, picture->top - picture->line / 2, "");
    text_add(out, slice_of("<g id=\"boxes\">\n"));
}

static void flush(struct picture *picture, FILE *out)
{
    fwrite(picture->out.items, 1, picture->out.count, out);
    text_clear(&picture->out);
}

void render_flame(const struct flame *flame, const struct metric *metric, const struct metric *base,
                  const struct svg_options *options, FILE *out)
{
    struct picture picture = {flame, metric, base, options, (int)ceil(options->font_size * 1.75)};
    picture.top = picture.line * (options->subtitle ? 15 : 11) / 4;
    picture.bottom = picture.top + (int)flame->rows * options->row_height;
    picture.end = picture.bottom + picture.line * 3 / 2;
    add_head(&picture);
    ARRAY_EACH(box, &flame->boxes) {
        add_box(&picture, box);
        flush(&picture, out);
    }
    text_printf(&picture.out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
                embedded_flame_js);
    flush(&picture, out);
    text_deinit(&picture.out);
    text_deinit(&picture.name);
    text_deinit(&picture.details);
}
