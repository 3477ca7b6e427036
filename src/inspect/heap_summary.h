/* The rows that `pyweft heap` shows, as text or as JSON. */
#pragma once

#include "base/error.h"
#include "heap/answers/origins.h"
#include "heap/answers/why.h"

struct heap {
    struct heap_graph graph;
    struct heap_paths paths;
};

/* Without a base, everything has grown from nothing. */
struct growth {
    struct tally now, before;
};

static inline int64_t grown_bytes(const struct growth *growth)
{
    return (int64_t)(growth->now.bytes - growth->before.bytes);
}

static inline int64_t grown_count(const struct growth *growth)
{
    return (int64_t)(growth->now.count - growth->before.count);
}

struct type_row {
    struct growth growth;
    const char *name;
    uint32_t id;
    uint64_t tracked_count; /* only in the table of the whole heap */
};

typedef VECTOR(struct type_row) type_rows;

struct holder_row {
    struct growth growth; /* of what it retains and shares */
    const struct holder *holder;
    struct spelled_path path;
    char *sharer;    /* its path, or NULL */
    type_rows types; /* the few largest */
};

/* Rows are in the order of their growth. With a base, those that have not grown are left out. */
struct heap_summary {
    const struct heap *heap, *base; /* `base` may be NULL */
    struct growth total;
    struct tally by_root[ROOT_KIND_COUNT];
    struct holders holders;
    struct origins origins; /* for the caller to fill, if it has a capture */
    type_rows types;
    VECTOR(struct holder_row) holder_rows;
    size_t types_left_out;

    const char *why; /* or NULL */
    struct tally why_total;
    common_paths why_paths;
};

/* NULL if none is known. */
static inline const origin_list *origins_of_holder(const struct heap_summary *summary,
                                                   const struct holder_row *row)
{
    return map_get_pointer(&summary->origins.by_holder,
                           (uint64_t)(row->holder - summary->holders.list.data));
}

/* `summary` must be zeroed. Each table gets up to `limit` rows. */
void heap_summarise(const struct heap *heap, const struct heap *base, size_t limit,
                    struct heap_summary *summary);

/* `type` is a name, with or without its module. Fails if the heap has no such object. */
struct error *heap_summary_add_why(struct heap_summary *summary, const char *type, size_t limit)
    must_check;

void heap_summary_deinit(struct heap_summary *summary);
