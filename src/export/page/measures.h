/* The measures that a page can switch between. */
#pragma once

#include "analysis/measure.h"

struct page_measure {
    const char *name;            /* not escaped */
    struct view_options options; /* which share all that they point to with the chosen ones */
};

typedef VECTOR(struct page_measure) page_measure_list;

/* Fills an empty list. The first is the one that `chosen` asks for. */
void page_find_measures(page_measure_list *list, const struct capture *capture,
                        const struct view_options *chosen);

/* Drops all but the first of those that `base` lacks. */
void page_share_measures(page_measure_list *list, const struct capture *base);
