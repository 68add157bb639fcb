// GitHub's Markdown.
#include "base/text/escape.h"
#include "render/formats.h"

enum {
    MAX_BYTES = 65000, // A comment on a pull request holds 65,536 characters.
    MAX_CELL_BYTES = 400,
    MAX_WARNINGS = 10,
};

static const char *shortened(const char *text)
{
    size_t size = strnlen(text, MAX_CELL_BYTES + 1);
    if (size <= MAX_CELL_BYTES)
        return text;
    for (size = MAX_CELL_BYTES; size && (text[size] & 0xc0) == 0x80;)
        size--;
    return atom_text(atom_printf("%.*s…", (int)size, text));
}

// Markdown drops leading spaces, and in a tree they carry meaning.
static void add_cell(struct text *out, struct value value)
{
    if (value.unit == UNIT_TEXT || value.unit == UNIT_PATH || value.unit == UNIT_FIGURE)
        value.text = shortened(value.text);
    for (; value.unit == UNIT_TEXT && *value.text == ' '; value.text++)
        text_printf(out, "&nbsp;");
    const char *fence = value.unit == UNIT_CHART ? "`" : "";
    text_add(out, slice_of(fence));
    describe_value(out, value, escape_markdown);
    text_add(out, slice_of(fence));
}

static void add_grid(struct text *out, const struct shown_table *shown)
{
    const struct table *table = shown->table;
    SCOPED(array_deinit) ARRAY(size_t) columns = {0};
    for (size_t column = 0; column < table->columns.count; column++)
        if (column_is_shown(shown, column))
            ARRAY_PUSH(&columns, column);
    for (size_t line = 0; line < shown->rows + 2; line++) {
        ARRAY_EACH(column, &columns) {
            text_printf(out, "| ");
            if (line == 0)
                escape_markdown(out, slice_of(table->columns.items[*column].heading));
            else if (line == 1)
                text_printf(out, "%s", column_is_numeric(shown, *column) ? "---:" : "---");
            else
                add_cell(out, table_at(table, line - 2, *column));
            text_add_char(out, ' ');
        }
        text_printf(out, "|\n");
    }
}

// Each value of `row` from column `first` on, as an item of a list.
static void add_labelled(struct text *out, const struct table *table, size_t row, size_t first,
                         const char *indent)
{
    for (size_t column = first; column < table->columns.count; column++) {
        struct value value = table_at(table, row, column);
        if (!table->columns.items[column].heading || value.unit == UNIT_NONE)
            continue;
        text_printf(out, "%s- %s: ", indent, table->columns.items[column].heading);
        add_cell(out, value);
        text_add_char(out, '\n');
    }
}

static void add_list(struct text *out, const struct shown_table *shown)
{
    for (size_t row = 0; row < shown->rows; row++) {
        text_printf(out, "%zu. **", row + 1);
        add_cell(out, table_at(shown->table, row, 0));
        text_printf(out, "**\n");
        add_labelled(out, shown->table, row, 1, "    ");
    }
}

static void add_paragraph(struct text *out, const char *before, const char *text)
{
    if (!text)
        return;
    text_printf(out, "%s%s", out->count ? "\n" : "", before);
    escape_markdown(out, slice_of(text));
    text_add_char(out, '\n');
}

// Markdown acts on nothing between backticks.
static void add_with_names(struct text *out, struct slice rest)
{
    for (struct slice plain, name; slice_split(&rest, '`', &plain);) {
        escape_markdown(out, plain);
        if (!slice_contains(rest, "`") || !slice_split(&rest, '`', &name) || !name.size)
            continue;
        text_add_char(out, '`');
        escape_terminal(out, name);
        text_add_char(out, '`');
    }
}

// The fence is longer than any run of backticks inside it.
static void add_diff(struct text *out, const char *diff)
{
    SCOPED(text_deinit) struct text lines = {0}, fence = {0};
    for (struct slice rest = slice_of(diff), line; slice_split(&rest, '\n', &line);) {
        escape_terminal(&lines, slice_of(shortened(code_line(line))));
        text_add_char(&lines, '\n');
    }
    while (fence.count < 3 || strstr(text_string(&lines), fence.items))
        text_add_char(&fence, '`');
    text_printf(out, "\n%sdiff\n%s%s\n", fence.items, text_string(&lines), fence.items);
}

static void add_prose(struct text *out, const struct shown_table *shown)
{
    for (size_t row = 0; row < shown->rows; row++) {
        text_printf(out, "%s", row ? "\n" : "");
        add_with_names(out, slice_of(table_at(shown->table, row, 0).text));
        text_add_char(out, '\n');
        if (table_at(shown->table, row, 1).unit != UNIT_NONE)
            add_diff(out, table_at(shown->table, row, 1).text);
    }
}

// With at most `max_rows` rows a table.
static void add_document(struct text *out, const struct document *document, size_t max_rows)
{
    bool cut = false;
    text_clear(out);
    add_paragraph(out, "", document->results->lead);
    ARRAY_EACH(asked, &document->tables) {
        const struct shown_table shown = {.table = asked->table,
                                          .rows = min_size(asked->rows, max_rows)};
        cut |= shown.rows < asked->rows;
        add_paragraph(out, "### ", shown.table->title);
        if (out->count)
            text_add_char(out, '\n');
        if (shown.table->layout == LAYOUT_GRID)
            add_grid(out, &shown);
        else if (shown.table->layout == LAYOUT_LIST)
            add_list(out, &shown);
        else if (shown.table->layout == LAYOUT_PROSE)
            add_prose(out, &shown);
        else if (shown.rows)
            add_labelled(out, shown.table, 0, 0, "");
        add_paragraph(out, "", table_footer(&shown));
    }
    size_t warnings = document->results->warnings.count;
    for (size_t i = 0; i < min_size(warnings, MAX_WARNINGS); i++)
        add_paragraph(out, "> Warning: ", shortened(document->results->warnings.items[i]));
    if (warnings > MAX_WARNINGS)
        text_printf(out, "\n> And %zu more warnings.\n", warnings - MAX_WARNINGS);
    if (cut)
        add_paragraph(out, "> ",
                      "Rows were left out to fit a comment; JSON and CSV have them all.");
}

void render_markdown(const struct document *document)
{
    SCOPED(text_deinit) struct text out = {0};
    size_t rows = MAX_BYTES / 4; // No row is shorter.
    for (add_document(&out, document, rows); out.count > MAX_BYTES && rows;
         add_document(&out, document, rows))
        rows = rows * 4 / 5;
    write_text(document, &out);
}
