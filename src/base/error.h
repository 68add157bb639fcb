// error.h: errors are returned objects and NULL is success. Only `main` prints one.
#pragma once

#include "base/macros.h"

enum exit_status {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_GATE = 3,
};

struct error {
    int status; // What the program exits with.
    char *message;
};

#define RETURNS_ERROR MUST_CHECK __attribute__((returns_nonnull))

RETURNS_ERROR PRINTF_LIKE(2) struct error *error_with_status(int status, const char *format, ...);
#define error_new(...) error_with_status(EXIT_FAILED, __VA_ARGS__)
#define error_usage(...) error_with_status(EXIT_USAGE, __VA_ARGS__)

// Only a status, such as that of a recorded program.
#define error_silent(status) error_with_status(status, "%s", "")

// A failure whose message ends in the text for `errno`.
RETURNS_ERROR PRINTF_LIKE(1) struct error *error_errno(const char *format, ...);

// Puts "context: " before the message. NULL stays NULL.
MUST_CHECK PRINTF_LIKE(2) struct error *error_wrap(struct error *error, const char *format, ...);

// Keeps the first of two results and destroys the other.
MUST_CHECK struct error *error_first(struct error *first, struct error *second);

// Moves an error out of the place that held it.
MUST_CHECK struct error *error_take(struct error **held);

void error_destroy(struct error *error);

#define TRY(call)                         \
    do {                                  \
        struct error *try_error = (call); \
        if (try_error)                    \
            return try_error;             \
    } while (0)
