// formats.h: the four ways to write tables, and what they share. Private to render/.
#pragma once

#include "render/render.h"

// A table, and how many of its rows to write.
struct shown_table {
    const struct table *table;
    size_t rows;
};

struct document {
    ARRAY(struct shown_table) tables;
    const struct results *results;
    bool colour;
    FILE *out;
};

void render_text(const struct document *document);
void render_markdown(const struct document *document);
void render_json(const struct document *document);
void render_csv(const struct document *document);

typedef void escaper(struct text *out, struct slice text);

// Appends a value with its unit, rounded. Null adds nothing.
void describe_value(struct text *out, struct value value, escaper *escape);

// Appends a number in its base unit, with all its digits.
void write_number(struct text *out, struct value value);

static inline bool value_is_text(struct value value)
{
    return value.unit == UNIT_TEXT || value.unit == UNIT_PATH || value.unit == UNIT_CHART;
}

// People see a column that has a heading and, in the rows shown, a value.
bool column_is_shown(const struct shown_table *shown, size_t column);
bool column_is_numeric(const struct shown_table *shown, size_t column);

// A line of code without its carriage return, and with spaces for its tabs.
const char *code_line(struct slice line);

// What the rows shown leave out, and the table's note; or NULL.
const char *table_footer(const struct shown_table *shown);

static inline void write_text(const struct document *document, struct text *text)
{
    fwrite(text_string(text), 1, text->count, document->out);
    text_clear(text);
}
