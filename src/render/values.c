// Single values, and the choices that text and Markdown make alike.
#include "base/text/number.h"
#include "base/text/units.h"
#include "render/formats.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

void write_number(struct text *out, struct value value)
{
    if (value.unit == UNIT_BOOLEAN) {
        text_add(out, slice_of(value.integer ? "true" : "false"));
    } else if (value.unit < UNIT_NUMBER) {
        text_printf(out, "%" PRId64, value.integer);
    } else {
        char digits[32];
        snprintf(digits, sizeof digits, "%.15g", value.real);
        if (strtod(digits, NULL) != value.real)
            snprintf(digits, sizeof digits, "%.17g", value.real);
        text_printf(out, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
    }
}

static struct label format_instant(int64_t at_ns)
{
    struct label label = {.text = ""};
    time_t seconds = at_ns / SECOND;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(label.text, sizeof label.text, "%Y-%m-%d %H:%M:%SZ", &parts);
    return label;
}

static void describe_chart(struct text *out, const char *levels)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (; *levels; levels++)
        text_add(out, slice_of(bars[*levels - '0']));
}

void describe_value(struct text *out, struct value value, escaper *escape)
{
    switch (value.unit) {
    case UNIT_NONE:
        return;
    case UNIT_TEXT:
    case UNIT_FIGURE:
    case UNIT_PATH:
        return escape(out, slice_of(value.text));
    case UNIT_CHART:
        return describe_chart(out, value.text);
    case UNIT_BOOLEAN:
        return text_add(out, slice_of(value.integer ? "yes" : "no"));
    case UNIT_ID:
    case UNIT_EXACT:
        return write_number(out, value);
    case UNIT_COUNT:
        return text_printf(out, "%s", format_count(value.integer).text);
    case UNIT_DURATION:
        return text_printf(out, "%s", format_duration(value.integer).text);
    case UNIT_OFFSET:
        return text_printf(out, "%s", format_exact_duration(value.integer).text);
    case UNIT_INSTANT:
        return text_printf(out, "%s", format_instant(value.integer).text);
    case UNIT_BYTES:
        return text_printf(out, "%s", format_bytes((double)value.integer).text);
    case UNIT_NUMBER:
        return text_printf(out, "%s", format_number(value.real).text);
    case UNIT_BANDWIDTH:
        return text_printf(out, "%s/s", format_bytes(value.real).text);
    case UNIT_PERCENT:
    case UNIT_CHANGE:
        return text_printf(out, "%s%s", value.unit == UNIT_CHANGE && value.real > 0 ? "+" : "",
                           format_percent(value.real).text);
    }
}

const char *code_line(struct slice line)
{
    SCOPED(text_deinit) struct text text = {0};
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] != '\r' || i + 1 < line.size)
            text_add(&text,
                     line.data[i] == '\t' ? slice_of("    ") : (struct slice){line.data + i, 1});
    return atom_text(atom_of(text_slice(&text)));
}

bool column_is_shown(const struct shown_table *shown, size_t column)
{
    bool used = !shown->rows;
    for (size_t row = 0; row < shown->rows && !used; row++)
        used = table_at(shown->table, row, column).unit != UNIT_NONE;
    return used && shown->table->columns.items[column].heading;
}

bool column_is_numeric(const struct shown_table *shown, size_t column)
{
    for (size_t row = 0; row < shown->rows; row++)
        if (value_is_text(table_at(shown->table, row, column)))
            return false;
    return true;
}

const char *table_footer(const struct shown_table *shown)
{
    SCOPED(text_deinit) struct text text = {0};
    size_t rows = table_all_rows(shown->table);
    if (!rows)
        text_printf(&text, "No rows.");
    if (shown->rows < rows) {
        text_printf(&text, "%s of %s rows", format_count((int64_t)shown->rows).text,
                    format_count((int64_t)rows).text);
        double share_pct = table_weight_pct(shown->table, shown->rows);
        if (!isnan(share_pct))
            text_printf(&text, ", %s of the total", format_percent(share_pct).text);
        text_printf(&text, "; --limit 0 shows all.");
    }
    if (shown->table->note && rows)
        text_printf(&text, "%s%s", text.count ? " " : "", shown->table->note);
    return text.count ? atom_text(atom_of(text_slice(&text))) : NULL;
}
