/*
 * Parses gperftools' profiles: libprofiler's binary ones of CPU time, of 32 or 64 bits and either
 * byte order, and tcmalloc's textual ones of the heap.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#define GPERFTOOLS_CURE "name a file that gperftools wrote for CPUPROFILE or HEAPPROFILE"

struct gperftools_blocks {
    uint64_t count, bytes;
};

struct gperftools_record {
    uint64_t count; /* of CPU samples */
    size_t first,
        depth; /* in `addresses`, leaf first; all but a sample's leaf are return addresses */
    struct gperftools_blocks live, allocated; /* the second includes the first */
};

/* An executable mapping. */
struct gperftools_mapping {
    uint64_t start, end, offset, inode;
    char *path; /* empty if anonymous */
};

/* A zeroed one is empty. */
struct gperftools_profile {
    uint64_t period_us; /* 0 in a heap profile */
    uint64_t
        interval; /* the mean bytes between a heap profile's samples; 0 if it has every block */
    VECTOR(struct gperftools_record) records;
    VECTOR(uint64_t) addresses;
    VECTOR(struct gperftools_mapping) mappings; /* by address */
    bool complete; /* if not, it holds all the records before the cut or the damage */
};

/* Fails only if `contents` is no such profile at all. `path` is for messages. */
struct error *gperftools_parse(struct str contents, const char *path,
                               struct gperftools_profile *profile) must_check;

void gperftools_profile_deinit(struct gperftools_profile *profile);

/* NULL if none holds the address. */
const struct gperftools_mapping *gperftools_mapping_at(const struct gperftools_profile *profile,
                                                       uint64_t address);

/* The address that nearly all records have at that distance from their leaf; or 0. */
uint64_t gperftools_usual_address(const struct gperftools_profile *profile, size_t depth);

/* Where a record has `address` at `depth`, drops the callers up to it, and a repeat of the leaf. */
void gperftools_drop_callers(struct gperftools_profile *profile, size_t depth, uint64_t address);
