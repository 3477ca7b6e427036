/* Sets of addresses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct image_range {
    uint64_t start, end;
};

typedef VECTOR(struct image_range) image_ranges;

/* Appends a range, or extends the last one if the new one starts in it or right after it. */
void ranges_add(image_ranges *ranges, struct image_range range);

/* Sorts them, and joins those that touch. The functions below need that. */
void ranges_join(image_ranges *ranges);

/* The one that has the address, or else an empty one there. */
struct image_range ranges_find(const image_ranges *ranges, uint64_t address);

bool ranges_overlap(const image_ranges *ranges, struct image_range range);
