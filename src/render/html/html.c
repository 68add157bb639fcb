// The data is JSON in a script element. Tables go column by column, and a text in a cell is its
// number in one list of texts. web/report/core/data.js reads it.
#include "render/html/html.h"

#include "base/containers/map.h"
#include "base/text/escape.h"
#include "base/text/units.h"
#include "render/formats.h"

extern const char embedded_report_js[], embedded_report_css[], embedded_uplot_js[],
    embedded_uplot_css[];

enum {
    MAX_TITLE_BYTES = 1000,
    MAX_TEXT_BYTES = 4096 * 1000, // Only a page that has been halved again and again cuts a name.
};

struct known_text {
    atom key;
};

struct writer {
    struct text *out;
    MAP(struct known_text) texts;
    size_t max_text_bytes;
    bool cut_text;
};

static void add(struct writer *writer, const char *markup)
{
    text_add(writer->out, slice_of(markup));
}

// Ends a list or an object, in which every item was followed by a comma.
static void close_with(struct writer *writer, const char *end)
{
    if (*ARRAY_LAST(writer->out) == ',')
        writer->out->count--;
    add(writer, end);
}

static void add_text(struct writer *writer, const char *text)
{
    if (!text) {
        add(writer, "null,");
        return;
    }
    struct slice whole = slice_of(text),
                 kept = {text, min_size(whole.size, writer->max_text_bytes)};
    for (int i = 0; i < 3 && (text[kept.size] & 0xc0) == 0x80; i++)
        kept.size--;
    SCOPED(text_deinit) struct text visible = {0};
    escape_terminal(&visible, kept);
    if (kept.size < whole.size) {
        text_add(&visible, slice_of("…"));
        writer->cut_text = true;
    }
    escape_script(writer->out, text_slice(&visible));
    add(writer, ",");
}

static void add_value(struct writer *writer, struct value value)
{
    if (value.unit == UNIT_NONE) {
        add(writer, "null");
    } else if (value_is_text(value)) {
        atom text = atom_of_string(value.text);
        const struct known_text *known = MAP_GET(&writer->texts, &text);
        text_add_integer(writer->out, known - writer->texts.items);
    } else {
        write_number(writer->out, value);
    }
    add(writer, ",");
}

static const char *unit_name(enum unit unit)
{
    static const char *const names[] = {
        [UNIT_NONE] = "none",       [UNIT_TEXT] = "text",           [UNIT_PATH] = "path",
        [UNIT_FIGURE] = "text",     [UNIT_BOOLEAN] = "boolean",     [UNIT_ID] = "id",
        [UNIT_COUNT] = "count",     [UNIT_DURATION] = "duration",   [UNIT_OFFSET] = "offset",
        [UNIT_INSTANT] = "instant", [UNIT_BYTES] = "bytes",         [UNIT_NUMBER] = "number",
        [UNIT_EXACT] = "exact",     [UNIT_BANDWIDTH] = "bandwidth", [UNIT_PERCENT] = "percent",
        [UNIT_CHANGE] = "change",   [UNIT_CHART] = "text",
    };
    return names[unit];
}

// One for the column, or where they differ one for each row.
static void add_units(struct writer *writer, const struct table *table, size_t column)
{
    enum unit common = UNIT_NONE;
    bool mixed = false;
    for (size_t row = 0; row < table_rows(table); row++) {
        enum unit unit = table_at(table, row, column).unit;
        mixed |= unit && common && unit != common;
        common = common ?: unit;
    }
    add(writer, mixed ? "\"unit\":[" : "\"unit\":");
    for (size_t row = 0; row < (mixed ? table_rows(table) : 1); row++)
        text_printf(writer->out, "\"%s\",",
                    unit_name(mixed ? table_at(table, row, column).unit : common));
    close_with(writer, mixed ? "]," : ",");
}

static void add_field(struct writer *writer, const char *key, const char *text)
{
    text_printf(writer->out, "\"%s\":", key);
    add_text(writer, text);
}

static void add_table(struct writer *writer, const struct table *table)
{
    add(writer, "\n{");
    add_field(writer, "name", table->name);
    add_field(writer, "title", table->title);
    add_field(writer, "note", table->note);
    add_field(writer, "weight", table->weight);
    add(writer, "\"columns\":[");
    for (size_t column = 0; column < table->columns.count; column++) {
        add(writer, "{");
        add_field(writer, "name", table->columns.items[column].name);
        add_field(writer, "heading", table->columns.items[column].heading);
        add_units(writer, table, column);
        add(writer, "\"values\":[");
        // The first column says how many rows there are. The others end with their last value.
        size_t rows = table_rows(table);
        while (column && rows && table_at(table, rows - 1, column).unit == UNIT_NONE)
            rows--;
        for (size_t row = 0; row < rows; row++)
            add_value(writer, table_at(table, row, column));
        close_with(writer, "]},");
    }
    close_with(writer, "]},");
}

static void add_part(struct writer *writer, const struct part *part)
{
    add(writer, "\n{");
    add_field(writer, "name", part->name);
    add(writer, "\"warnings\":[");
    ARRAY_EACH(warning, &part->results.warnings)
        add_text(writer, *warning);
    close_with(writer, "],\"tables\":[");
    ARRAY_EACH(table, &part->results.tables)
        if (table_rows(*table))
            add_table(writer, *table);
    close_with(writer, "]},");
}

static void add_data(struct writer *writer, const struct page *page)
{
    add(writer, "{\"version\":\"" SONDE_VERSION "\",\"parts\":[");
    ARRAY_EACH(part, &page->parts)
        add_part(writer, *part);
    close_with(writer, "],\n\"texts\":[");
    ARRAY_EACH(text, &writer->texts)
        add_text(writer, atom_text(text->key));
    close_with(writer, "],\n\"folded\":[");
    ARRAY_EACH(note, &page->folded)
        add_text(writer, *note);
    if (writer->cut_text)
        add_text(writer,
                 atom_text(atom_printf("Names and other texts end in “…” after %s bytes.",
                                       format_count((int64_t)writer->max_text_bytes).text)));
    close_with(writer, "]}");
}

bool html_has_charts(void)
{
    return *embedded_uplot_js;
}

void render_html(const struct page *page, struct text *out)
{
    struct writer writer = {.out = out, .max_text_bytes = page_limit(page, MAX_TEXT_BYTES)};
    add(&writer,
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
        "script-src 'unsafe-inline'; style-src 'unsafe-inline'; base-uri 'none'; "
        "form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<link rel=\"icon\" href=\"data:,\">\n<title>");
    struct slice title = slice_of(page->title ?: "");
    escape_xml(out, (struct slice){title.data, min_size(title.size, MAX_TITLE_BYTES)});
    text_printf(out, " · sonde</title>\n<style>\n%s\n%s</style>\n</head>\n<body>\n",
                embedded_uplot_css, embedded_report_css);
    add(&writer, "<noscript>This report needs JavaScript.</noscript>\n"
                 "<script id=\"data\" type=\"application/json\">");
    add_data(&writer, page);
    text_printf(out, "</script>\n<script>\n%s</script>\n<script>\n%s</script>\n</body>\n</html>\n",
                embedded_uplot_js, embedded_report_js);
    map_deinit(&writer.texts);
}
