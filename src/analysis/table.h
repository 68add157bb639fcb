// table.h: the named tables that analyses give and renderers show. Text in them is borrowed for
// good, so it must outlive them, as a constant or an atom's does.
#pragma once

#include "base/containers/atom.h"
#include "base/error.h"

enum unit {
    UNIT_NONE, // Null.
    UNIT_TEXT,
    UNIT_PATH,   // Text that is shortened from the left.
    UNIT_FIGURE, // Text that holds numbers, and is never shortened.
    UNIT_BOOLEAN,
    UNIT_ID, // An integer without separators.
    UNIT_COUNT,
    UNIT_DURATION,
    UNIT_OFFSET,  // Nanoseconds into the run, shown exactly.
    UNIT_INSTANT, // Nanoseconds since 1970.
    UNIT_BYTES,
    UNIT_NUMBER, // This and the next four are real numbers.
    UNIT_EXACT,  // Shown with all its digits.
    UNIT_BANDWIDTH,
    UNIT_PERCENT,
    UNIT_CHANGE, // A percentage, shown with its sign.
    UNIT_CHART,  // A sparkline; only for people.
};

struct value {
    enum unit unit;
    union {
        int64_t integer;
        double real;
        const char *text; // For a chart, a digit from 0 (nothing) to 8 (the peak) for each step.
    };
};

static inline bool value_is_text(struct value value)
{
    return value.unit == UNIT_TEXT || value.unit == UNIT_PATH || value.unit == UNIT_FIGURE ||
           value.unit == UNIT_CHART;
}

#define NO_VALUE ((struct value){.unit = UNIT_NONE})

static inline struct value text_value(const char *text)
{
    return (struct value){.unit = text ? UNIT_TEXT : UNIT_NONE, .text = text};
}

static inline struct value atom_value(atom name)
{
    return text_value(atom_text(name));
}

static inline struct value path_value(atom path)
{
    return (struct value){.unit = path ? UNIT_PATH : UNIT_NONE, .text = atom_text(path)};
}

static inline struct value figure_value(atom text)
{
    return (struct value){.unit = UNIT_FIGURE, .text = atom_text(text)};
}

static inline struct value signed_value(enum unit unit, int64_t integer)
{
    return (struct value){.unit = unit, .integer = integer};
}

// Null if `amount` is negative, as UNKNOWN is.
static inline struct value amount_value(enum unit unit, int64_t amount)
{
    return amount < 0 ? NO_VALUE : signed_value(unit, amount);
}

#define boolean_value(flag) signed_value(UNIT_BOOLEAN, (bool)(flag))
#define id_value(id) amount_value(UNIT_ID, id)
#define count_value(count) amount_value(UNIT_COUNT, (int64_t)(count))
#define duration_value(ns) amount_value(UNIT_DURATION, ns)
#define bytes_value(bytes) amount_value(UNIT_BYTES, bytes)

// Null unless `real` is finite.
static inline struct value real_value(enum unit unit, double real)
{
    return __builtin_isfinite(real) ? (struct value){.unit = unit, .real = real} : NO_VALUE;
}

// `scale * part / whole`; null if `part` is unknown or `whole` is not positive.
static inline struct value ratio_value(enum unit unit, int64_t part, int64_t whole, double scale)
{
    return part < 0 || whole <= 0 ? NO_VALUE
                                  : real_value(unit, scale * (double)part / (double)whole);
}

#define percent_value(part, whole) ratio_value(UNIT_PERCENT, part, whole, 100)
#define bandwidth_value(bytes, ns) ratio_value(UNIT_BANDWIDTH, bytes, ns, 1e9)
#define rate_value(count, ns) ratio_value(UNIT_NUMBER, count, ns, 1e9)

// People see text and Markdown; programs get JSON and CSV.
struct column {
    const char *name;    // For programs; NULL if it is only for people.
    const char *heading; // For people; NULL if it is only for programs.
};

enum layout {
    LAYOUT_GRID,
    LAYOUT_RECORD, // One row, shown as labelled values.
    LAYOUT_LIST,   // Numbered paragraphs: the first column, then the others under their headings.
    // Each row is a paragraph, with names of code between backticks, and then null or lines of a
    // diff.
    LAYOUT_PROSE,
};

struct table;

// The rows of a table that may be too long to make whole. It has none until `table_load_rows`.
struct deferred_rows {
    size_t count;
    double weight; // The sum of the column `weight` over all of them.
    void (*put)(struct table *table, size_t first, size_t end); // Appends at least one row.
    void (*destroy)(struct deferred_rows *rows);
};

struct table {
    const char *name, *title;
    enum layout layout;
    ARRAY(struct column) columns;
    ARRAY(struct value) values; // Row after row.
    bool columns_known;

    bool on_request;     // People see it only with --table.
    bool only_people;    // Programs never do.
    bool unabridged;     // Text may be wider than the page.
    size_t people_limit; // Rows shown to people without --limit; 0 for all.
    const char *weight;  // A column of integers; when rows are left out, its share is told.
    const char *note;    // Shown to people below the table.
    // Set while more rows follow; it replaces these by the next. Only JSON and CSV call it.
    struct error *(*refill)(struct table *table);
    void *source;                   // For `refill`.
    struct deferred_rows *deferred; // Optional. The table owns them.
};

struct results {
    ARRAY(struct table *) tables;
    const char *lead;   // Optional: a sentence that comes before the tables.
    struct table *main; // What CSV gives without --table. NULL for the first.
    ARRAY(const char *) warnings;
};

__attribute__((returns_nonnull)) struct table *results_add(struct results *results,
                                                           const char *name, const char *title);
PRINTF_LIKE(2) void results_warn(struct results *results, const char *format, ...);
void results_deinit(struct results *results);

// Adds the next value of a row. The first row defines the columns; the others must match it.
void table_put(struct table *table, const char *name, const char *heading, struct value value);
void table_end_row(struct table *table);

// Removes the rows and keeps the columns: for an empty table, after a row of dummy values.
void table_clear(struct table *table);

static inline size_t table_rows(const struct table *table)
{
    return table->columns.count ? table->values.count / table->columns.count : 0;
}

// With those that are deferred.
static inline size_t table_all_rows(const struct table *table)
{
    return table->deferred ? table->deferred->count : table_rows(table);
}

// Replaces the table's rows by its deferred ones from `first` up to `end`.
void table_load_rows(struct table *table, size_t first, size_t end);

// The share of the column `weight` that the first `rows` have, in percent; NaN if there is none.
double table_weight_pct(const struct table *table, size_t rows);

static inline struct value table_at(const struct table *table, size_t row, size_t column)
{
    return table->values.items[row * table->columns.count + column];
}
