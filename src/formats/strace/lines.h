// lines.h: the syntax of strace's lines. Nothing here has state.
#pragma once

#include "model/events.h"

enum clock {
    CLOCK_NONE,
    CLOCK_EPOCH,
    CLOCK_OF_DAY,
    CLOCK_SINCE_LAST,
};

enum body {
    BODY_FOREIGN, // Not the start of a line of strace's.
    BODY_CALL,
    BODY_RESUMED,
    BODY_SIGNAL,
    BODY_EXIT,
};

struct line {
    int64_t tid;       // Or UNKNOWN.
    struct slice comm; // With -Y.
    enum clock clock;
    int64_t time_ns;
    enum body body;
    struct slice name; // Of a call.
    struct slice rest; // After "name(", "resumed>" or "+++ ".
};

enum ending {
    ENDING_NONE, // Something interrupted the line.
    ENDING_RETURNED,
    ENDING_NO_RETURN,
    ENDING_UNFINISHED,
    ENDING_PID_CHANGED,
};

struct outcome {
    enum ending ending;
    struct slice arguments; // All that precedes the ending, without the closing bracket.
    struct slice result;    // From the number on.
    int64_t value;          // The result, if it is decimal and not negative; else UNKNOWN.
    struct slice error;     // Such as ENOENT.
    int64_t duration_ns;    // Or UNKNOWN.
};

void strace_parse_line(struct slice text, struct line *line_out);

// `text` is what follows a call's opening bracket.
void strace_parse_outcome(struct slice text, struct outcome *outcome_out);

// Empty if there are too few.
struct slice argument_at(struct slice arguments, int index);

// Takes leading decimal digits off `*text`. UNKNOWN if there are none, or too many.
int64_t take_number(struct slice *text);

// What -y prints between < and > after the descriptor that starts `text`; else `data` is NULL.
struct slice descriptor_note(struct slice text);

// Appends `text` with its C escapes undone, up to any closing quote.
void add_unescaped(struct text *out, struct slice text);
