/* Segments packed as varints, at about a fifth of their size. They can be read only in order. */
#pragma once

#include "analysis/totals/call_tree.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "export/gzip.h"

/* A stretch of one thread's time with one stack and one state. */
struct segment {
    uint64_t start_ns, duration_ns;
    uint64_t weight; /* what it adds to totals: a sample's, or a call's time less the tracer's */
    int64_t detail;  /* how many calls begin in it, or its sample's time less its start */
    node_id node;
    uint32_t status;
};

enum {
    SEGMENT_COLUMNS = 6
};

/* A zeroed list is empty. */
struct segment_list {
    struct buffer columns[SEGMENT_COLUMNS];
    size_t size;
    uint64_t origin_ns; /* what the first one's start counts from */
    uint64_t end_ns;    /* of the last, from there */
};

void segment_list_deinit(struct segment_list *list);
void segment_list_push(struct segment_list *list, const struct segment *segment);

/* Replaces each node with nodes[node]. */
void segment_list_renumber(struct segment_list *list, const node_id *nodes);

/* Compresses the columns into `out`, as data.ts reads them. */
void segment_list_put(const struct segment_list *list, struct gzip *gzip, struct buffer *out);

struct segment_reader {
    struct cursor columns[SEGMENT_COLUMNS];
    uint64_t end_ns;
};

struct segment_reader segment_list_read(const struct segment_list *list);

/* There must be one left. */
struct segment segment_reader_next(struct segment_reader *reader);
