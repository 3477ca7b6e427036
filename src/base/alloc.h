/*
 * Allocation that does not fail: running out of memory aborts, which harms neither the target nor
 * the chunks already written. A size that comes from a target or a file must be bounded first.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/util.h"

void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xreallocarray(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) printf_like(1) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) __attribute__((returns_nonnull));

/* In a function whose last parameters are `format, ...`: the text that they give, to free. */
#define format_arguments(format)                                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = xvasprintf(format, arguments);                                           \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })
