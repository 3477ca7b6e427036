/* The batches that a server has yet to take, as files that outlast outages and restarts. */
#pragma once

#include "push/destination.h"
#include "watch/rolling_dir.h"

struct spool {
    struct destination destination;
    struct rolling_dir files;
    char *directory;
};

/* The spool lies below `directory`. */
struct error *spool_open(struct spool *spool, const char *directory, uint64_t budget) must_check;
void spool_deinit(struct spool *spool);

/* If the spool is full, the oldest batches are deleted, with a warning. */
struct error *spool_add(const struct spool *spool, const struct batch *batch) must_check;
