/*
 * Errors of cold paths. A fallible function returns NULL or an error that its caller owns. An error
 * is shown as one line: "what failed: why; the cure".
 */
#pragma once

#include "base/util.h"

struct error {
    int errnum;    /* the errno behind it, or 0 */
    char *message; /* what failed and why: lower case, no full stop */
    char *cure;    /* what the user can do, or NULL */
};

#define makes_error must_check __attribute__((returns_nonnull))

struct error *error_new(const char *format, ...) printf_like(1) makes_error;

/* Appends the text of `errnum` to the message. */
struct error *error_errno(int errnum, const char *format, ...) printf_like(2) makes_error;

/* Sets or replaces the cure, and returns `error`. */
struct error *error_cure(struct error *error, const char *format, ...) printf_like(2) makes_error;

/* Puts "CONTEXT: " before the message, and returns `error`. */
struct error *error_wrap(struct error *error, const char *format, ...) printf_like(2) makes_error;

/* Writes the error's line to the log and destroys it. */
void error_report(struct error *error);

/* Accepts NULL. */
void error_destroy(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
