/* Small macros that every layer uses. */
#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Both evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * Defines a function for qsort. `order` is an expression in `a` and `b`, which point at elements:
 *
 *     DEFINE_ORDER(compare_rows, struct row, COMPARE(b->ns, a->ns) ?: COMPARE(a->id, b->id))
 */
#define DEFINE_ORDER(name, type, order)                                                            \
    static int name(const void *left, const void *right)                                           \
    {                                                                                              \
        const __typeof__(type) *a = left, *b = right;                                              \
        return order;                                                                              \
    }

#define must_check __attribute__((warn_unused_result))
#define printf_like(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
