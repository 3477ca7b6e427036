/* Quantities as people write and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that `format_x(...).text` can be an argument of printf. */
struct quantity {
    char text[32];
};

/* 950 ns, 12.3 ms, 1.50 s, 7200 s */
struct quantity format_duration(uint64_t ns);

/* 1,234,567 */
struct quantity format_count(uint64_t count);

/* 512 B, 1.50 kB, 12.3 MB */
struct quantity format_size(uint64_t bytes);

static inline const char *plural(uint64_t count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}

/* 0 if `whole` is. */
static inline double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Digits with at most one point. Returns what follows them, or NULL if there is no number. */
const char *parse_decimal(const char *text, double *value);

/* A decimal number of seconds, or one followed by ns, us, ms, s, m or h. */
bool parse_duration(const char *text, uint64_t *ns);
