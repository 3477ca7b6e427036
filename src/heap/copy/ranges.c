#include "heap/copy/ranges.h"

#include "abi/search.h"

void ranges_add(image_ranges *ranges, struct image_range range)
{
    struct image_range *last = ranges->size ? vector_last(ranges) : NULL;
    if (last && range.start >= last->start && range.start <= last->end)
        last->end = MAX(last->end, range.end);
    else if (range.start < range.end)
        vector_push(ranges, range);
}

DEFINE_ORDER(compare_ranges, struct image_range, COMPARE(a->start, b->start))

void ranges_join(image_ranges *ranges)
{
    vector_sort(ranges, compare_ranges);
    image_ranges joined = {0};
    vector_for_each(range, ranges)
        ranges_add(&joined, *range);
    vector_deinit(ranges);
    *ranges = joined;
}

struct image_range ranges_find(const image_ranges *ranges, uint64_t address)
{
    size_t next = partition_point(i, ranges->size, ranges->data[i].end <= address);
    return next < ranges->size && ranges->data[next].start <= address
               ? ranges->data[next]
               : (struct image_range){address, address};
}

bool ranges_overlap(const image_ranges *ranges, struct image_range range)
{
    size_t next = partition_point(i, ranges->size, ranges->data[i].end <= range.start);
    return next < ranges->size && ranges->data[next].start < range.end;
}
