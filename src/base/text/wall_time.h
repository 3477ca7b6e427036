/* Times of the wall clock as people write and read them, in nanoseconds since 1970. */
#pragma once

#include "base/text/units.h"

/* "2026-03-14 12:03:00", in the local zone. */
struct quantity format_wall_time(uint64_t wall_ns);

/*
 * Reads 12:03 or 12:03:20.5, which may follow a date and a space or a T, and is local unless a zone
 * such as Z or +02:00 follows. A time without a date is taken on the day that puts it nearest to
 * the stretch from `first_ns` to `last_ns`, and on the latest day if several put it inside.
 */
bool parse_wall_time(const char *text, uint64_t first_ns, uint64_t last_ns, uint64_t *wall_ns);
