/*
 * For a series of captures of the same programs: remembers the names of addresses, and reads debug
 * information for new ones only while that stays within a share of one core.
 */
#pragma once

#include "base/intern.h"
#include "naming/job.h"

struct naming_cache {
    struct intern_table identities;
    VECTOR(struct cached_module) modules; /* by identity, from 0 */
    struct intern_table texts;
    size_t frame_count;
    int64_t credit_ns; /* of CPU time */
    uint64_t credited_ns;
};

void naming_cache_init(struct naming_cache *cache);

/* As naming_run_jobs. A job that there was no time for, and is not known, loses its queries. */
void naming_cache_run_jobs(struct naming_cache *cache, struct naming_job *jobs, size_t count,
                           const struct debug_search *search);
