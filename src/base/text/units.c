#include "base/text/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

/* Three significant digits, in the largest of four units that are each 1000 times the last. */
static struct quantity format_scaled(uint64_t amount, const char *const units[4])
{
    double value = (double)amount;
    int unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct quantity result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

struct quantity format_duration(uint64_t ns)
{
    return format_scaled(ns, (const char *const[]){"ns", "us", "ms", "s"});
}

struct quantity format_size(uint64_t bytes)
{
    return format_scaled(bytes, (const char *const[]){"B", "kB", "MB", "GB"});
}

struct quantity format_count(uint64_t count)
{
    char digits[21];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct quantity result = {0};
    char *next = result.text;
    for (int i = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return result;
}

const char *parse_decimal(const char *text, double *value)
{
    /* strtod alone would also take signs, spaces, hexadecimal and "nan". */
    char *end;
    *value = strtod(text, &end);
    return end > text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

bool parse_duration(const char *text, uint64_t *ns)
{
    static const struct {
        const char *suffix;
        double ns;
    } units[] = {
        {"", 1e9}, {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9},
    };
    double value;
    const char *suffix = parse_decimal(text, &value);
    for (size_t i = 0; suffix && i < ARRAY_SIZE(units); i++) {
        /* Below 2^62, so that adding it to a time cannot overflow. */
        if (strcmp(suffix, units[i].suffix) == 0 && value * units[i].ns < 0x1p62) {
            *ns = (uint64_t)llround(value * units[i].ns);
            return true;
        }
    }
    return false;
}
