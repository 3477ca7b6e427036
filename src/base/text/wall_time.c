#include "base/text/wall_time.h"

#include <time.h>

#include "base/clock.h"
#include "base/util.h"

enum {
    LAST_YEAR = 2200 - 1900 /* well within 64 bits of nanoseconds */
};

struct quantity format_wall_time(uint64_t wall_ns)
{
    struct quantity result = {""};
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    strftime(result.text, sizeof result.text, "%F %T", localtime_r(&seconds, &(struct tm){0}));
    return result;
}

struct written_time {
    struct tm fields;
    double seconds;
    bool has_date, has_zone;
};

static bool read_time(const char *text, struct written_time *time)
{
    const char *rest = strptime(text, "%Y-%m-%d", &time->fields);
    time->has_date = rest && (*rest == ' ' || *rest == 'T');
    if (time->has_date && time->fields.tm_year > LAST_YEAR)
        return false;
    rest = strptime(time->has_date ? rest + 1 : text, "%H:%M", &time->fields);
    if (rest && *rest == ':')
        rest = parse_decimal(rest + 1, &time->seconds);
    time->has_zone = rest && *rest;
    if (time->has_zone)
        rest = strptime(rest, "%z", &time->fields);
    return rest && !*rest && time->seconds < 60;
}

static uint64_t wall_ns_of(struct written_time time)
{
    long offset = time.fields.tm_gmtoff;
    time.fields.tm_isdst = -1;
    time_t minute = time.has_zone ? timegm(&time.fields) - offset : mktime(&time.fields);
    return (uint64_t)MAX(minute, 0) * NS_PER_S + (uint64_t)(time.seconds * (double)NS_PER_S);
}

bool parse_wall_time(const char *text, uint64_t first_ns, uint64_t last_ns, uint64_t *wall_ns)
{
    struct written_time time = {0};
    if (!read_time(text, &time))
        return false;
    *wall_ns = wall_ns_of(time);
    struct tm last;
    localtime_r(&(time_t){(time_t)(last_ns / NS_PER_S)}, &last);
    uint64_t least_ns = UINT64_MAX;
    for (int day = 1; !time.has_date && day >= -2; day--) {
        time.fields.tm_year = last.tm_year;
        time.fields.tm_mon = last.tm_mon;
        time.fields.tm_mday = last.tm_mday + day;
        uint64_t ns = wall_ns_of(time);
        uint64_t distance_ns = ns < first_ns ? first_ns - ns : ns - MIN(ns, last_ns);
        if (distance_ns < least_ns) {
            least_ns = distance_ns;
            *wall_ns = ns;
        }
    }
    return true;
}
