/*
 * Why a sample's time was spent, where its flags or its whole stack show a known cause. A sample
 * has one cause at most: a collection during an import counts for the import.
 */
#pragma once

#include "analysis/view.h"

enum cause {
    CAUSE_NONE,
    /* Of CPU time. */
    CAUSE_EXIT,
    CAUSE_JIT,
    CAUSE_IMPORT,
    CAUSE_GC,
    CAUSE_SPINNING,
    CAUSE_PAGE_FAULT,
    /* Of waits. */
    CAUSE_NO_CPU,
    CAUSE_GIL,
    CAUSE_WORLD_STOPPED,
    CAUSE_LOCK,
    CAUSE_PEER,
    CAUSE_COUNT,
};

struct cause_time {
    uint64_t ns;
    struct map by_site;    /* the innermost own site -> its part of `ns` */
    struct map by_subject; /* likewise, by the name of what a wait is on */
};

/* Of the view's threads, time range and focus, whatever its mode. */
struct causes {
    struct cause_time times[CAUSE_COUNT];
    uint64_t cpu_ns;
    uint64_t active_ns;  /* as in --mode active */
    uint64_t elapsed_ns; /* of the range */
};

void causes_init(struct causes *causes, struct view *view);

/* Accepts a zeroed one. */
void causes_deinit(struct causes *causes);

/* How much of a cause's time is at the line of `site`. */
uint64_t cause_time_at(const struct cause_time *time, const struct view *view, site_id site);

/* Whether all that runs below this frame is the import of a module. */
bool frame_starts_import(const struct capture *capture, const struct capture_frame *frame);
