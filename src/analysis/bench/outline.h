// outline.h: the definitions in a source file, and which of them a change touches.
// It goes by indentation, which works for formatted code in most languages without parsing any.
#pragma once

#include "analysis/comparison.h"

#define NO_DEFINITION (-1)

struct merged_line {
    struct slice text;
    char mark;              // As in a diff: ' ', '-' or '+'.
    bool changed;           // It is marked, and neither blank nor a comment.
    int64_t numbers[SIDES]; // On a side that lacks it, that of the next line.
    int definition;         // The innermost that it is part of.
};

// A function, or a variable or macro outside any.
struct definition {
    atom name;
    bool is_function;
    bool changed;
    bool reworded;      // ... but, it seems, only in its layout and the names of its variables.
    size_t first, last; // Of the lines.
};

// Both versions of a file, merged.
struct outline {
    atom path;
    struct text text;
    ARRAY(struct merged_line) lines;
    ARRAY(struct definition) definitions;
    bool changed;
};

// Takes over `text`: the file itself, or if `is_diff` a unified diff with all its lines for
// context.
void outline_init(struct outline *outline, atom path, struct text text, bool is_diff);
void outline_deinit(struct outline *outline);

// The index of the line with that number on that side; the count of lines if there is none.
size_t outline_find_line(const struct outline *outline, enum side side, int64_t number);

// The last one of that name; or NULL.
const struct definition *outline_find(const struct outline *outline, atom name);

// Whether `word` stands in the definition's text.
bool outline_mentions(const struct outline *outline, const struct definition *definition,
                      atom word);

// The changed lines from `first` to `last`, with some context, as hunks of a unified diff.
void outline_write_hunks(const struct outline *outline, size_t first, size_t last,
                         struct text *out);
