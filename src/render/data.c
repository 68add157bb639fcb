// JSON and CSV: every column that has a name, in base units.
#include "render/escape.h"
#include "render/formats.h"

static void add_json_value(struct text *line, struct value value)
{
    // Nanoseconds since 1970 are beyond the integers that a double holds.
    const char *quote = value.unit == UNIT_INSTANT ? "\"" : "";
    text_add(line, slice_of(quote));
    if (value.unit == UNIT_NONE)
        text_add(line, slice_of("null"));
    else if (value_is_text(value))
        escape_json(line, slice_of(value.text));
    else
        write_number(line, value);
    text_add(line, slice_of(quote));
}

static void add_json_row(struct text *line, const struct table *table, size_t row)
{
    const char *separator = "";
    text_add_char(line, '{');
    for (size_t column = 0; column < table->columns.count; column++) {
        const char *name = table->columns.items[column].name;
        if (!name)
            continue;
        text_add(line, slice_of(separator));
        escape_json(line, slice_of(name));
        text_add(line, slice_of(": "));
        add_json_value(line, table_at(table, row, column));
        separator = ", ";
    }
    text_add_char(line, '}');
}

void render_json(const struct document *document)
{
    SCOPED(text_deinit) struct text line = {0};
    text_printf(&line, "{\"tables\": {");
    ARRAY_EACH(shown, &document->tables) {
        text_printf(&line, "%s\n  \"%s\": [", shown == document->tables.items ? "" : ",",
                    shown->table->name);
        for (size_t row = 0; row < shown->rows; row++) {
            text_add(&line, slice_of(row ? ",\n    " : "\n    "));
            add_json_row(&line, shown->table, row);
            write_text(document, &line);
        }
        text_printf(&line, "%s]", shown->rows ? "\n  " : "");
    }
    text_printf(&line, "\n}, \"warnings\": [");
    ARRAY_EACH(warning, &document->results->warnings) {
        text_printf(&line, "%s\n  ", warning == document->results->warnings.items ? "" : ",");
        escape_json(&line, slice_of(*warning));
    }
    text_printf(&line, "%s]}\n", document->results->warnings.count ? "\n" : "");
    write_text(document, &line);
}

void render_csv(const struct document *document)
{
    SCOPED(text_deinit) struct text line = {0};
    ARRAY_EACH(shown, &document->tables) {
        const struct table *table = shown->table;
        for (size_t row = 0; row <= shown->rows; row++) {
            const char *separator = "";
            for (size_t column = 0; column < table->columns.count; column++) {
                const char *name = table->columns.items[column].name;
                if (!name)
                    continue;
                struct value value = row ? table_at(table, row - 1, column) : text_value(name);
                text_add(&line, slice_of(separator));
                if (value_is_text(value))
                    escape_csv(&line, slice_of(value.text));
                else if (value.unit != UNIT_NONE)
                    write_number(&line, value);
                separator = ",";
            }
            text_add_char(&line, '\n');
            write_text(document, &line);
        }
    }
}
