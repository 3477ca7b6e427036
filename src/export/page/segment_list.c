#include "export/page/segment_list.h"

enum {
    GAPS,
    DURATIONS,
    WEIGHTS,
    DETAILS,
    NODES,
    STATUSES,
};

enum {
    PIECE_SIZE = 64 << 10
};

void segment_list_deinit(struct segment_list *list)
{
    for (size_t i = 0; i < SEGMENT_COLUMNS; i++)
        buffer_deinit(&list->columns[i]);
}

/* A weight is mostly 0, the duration, or that less a constant. The code 0 stands for the first. */
static int64_t weight_code(const struct segment *segment)
{
    int64_t excess = (int64_t)(segment->weight - segment->duration_ns);
    return segment->weight ? (int64_t)((uint64_t)excess + (excess >= 0)) : 0;
}

void segment_list_push(struct segment_list *list, const struct segment *segment)
{
    uint64_t start_ns = segment->start_ns - list->origin_ns;
    buffer_put_zigzag(&list->columns[GAPS], (int64_t)(start_ns - list->end_ns));
    buffer_put_varint(&list->columns[DURATIONS], segment->duration_ns);
    buffer_put_zigzag(&list->columns[WEIGHTS], weight_code(segment));
    buffer_put_zigzag(&list->columns[DETAILS], segment->detail);
    buffer_put_varint(&list->columns[NODES], segment->node);
    buffer_put_varint(&list->columns[STATUSES], segment->status);
    list->end_ns = start_ns + segment->duration_ns;
    list->size++;
}

void segment_list_renumber(struct segment_list *list, const node_id *nodes)
{
    struct buffer old = list->columns[NODES];
    list->columns[NODES] = (struct buffer){0};
    for (struct cursor cursor = cursor_make(old.data, old.size); cursor.left;)
        buffer_put_varint(&list->columns[NODES], nodes[cursor_varint(&cursor)]);
    buffer_deinit(&old);
}

void segment_list_put(const struct segment_list *list, struct gzip *gzip, struct buffer *out)
{
    for (size_t i = 0; i < SEGMENT_COLUMNS; i++) {
        const struct buffer *column = &list->columns[i];
        for (size_t at = 0; at < column->size; at += PIECE_SIZE) {
            buffer_put(&gzip->input, column->data + at, MIN(column->size - at, PIECE_SIZE));
            gzip_poll(gzip, out);
        }
    }
}

struct segment_reader segment_list_read(const struct segment_list *list)
{
    struct segment_reader reader = {.end_ns = list->origin_ns};
    for (size_t i = 0; i < SEGMENT_COLUMNS; i++)
        reader.columns[i] = cursor_make(list->columns[i].data, list->columns[i].size);
    return reader;
}

struct segment segment_reader_next(struct segment_reader *reader)
{
    struct cursor *columns = reader->columns;
    struct segment segment = {
        .start_ns = reader->end_ns + (uint64_t)cursor_zigzag(&columns[GAPS]),
        .duration_ns = cursor_varint(&columns[DURATIONS]),
        .detail = cursor_zigzag(&columns[DETAILS]),
        .node = (node_id)cursor_varint(&columns[NODES]),
        .status = (uint32_t)cursor_varint(&columns[STATUSES]),
    };
    int64_t code = cursor_zigzag(&columns[WEIGHTS]);
    segment.weight = code ? segment.duration_ns + (uint64_t)(code - (code > 0)) : 0;
    reader->end_ns = segment.start_ns + segment.duration_ns;
    return segment;
}
