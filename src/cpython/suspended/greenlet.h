/*
 * Finds greenlets, and reads suspended ones, from greenlet 2 on.
 *
 * Nothing lists them but the garbage collector, which has a ring of objects for each generation.
 * A sweep goes through all of those. New objects join the end of the youngest, and survivors the
 * end of the next, so after a sweep it is enough to look there. Free-threaded builds have no rings.
 */
#pragma once

#include "cpython/suspended/reader.h"
#include "target/address_space.h"

enum {
    GENERATION_COUNT = 3,
    SWEEP_ANCHORS = 8,
};

/* A zeroed one is at the start of a sweep. */
struct greenlet_search {
    int ring;                        /* that the sweep is in */
    uint64_t anchors[SWEEP_ANCHORS]; /* objects that it has passed, the latest first */
    uint32_t old_count; /* the collector's count for the oldest generation, at the last step */
    bool is_shuffled, is_repeat;       /* by a full collection; and for that reason */
    uint64_t stamps[GENERATION_COUNT]; /* each changes when objects move into that generation */
};

bool greenlet_is_loaded(const struct address_space *space);

/* Appends those among the next `limit` objects, or fewer. True once the sweep is over; the next
 * starts anew.
 */
bool greenlet_sweep(struct suspended_reader *reader, struct greenlet_search *search, size_t limit,
                    object_list *greenlets);

/* Appends those that are young, or that have moved to an older generation since the last call. */
void greenlet_find_new(struct suspended_reader *reader, struct greenlet_search *search,
                       object_list *greenlets);

enum greenlet_state {
    GREENLET_GONE,
    GREENLET_OTHER, /* it runs, has not begun or has ended */
    GREENLET_SUSPENDED,
};

/* Fills in the reader's frames and span. */
enum greenlet_state greenlet_read(struct suspended_reader *reader, uint64_t greenlet);
