#include "capture/read/call_reader.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "capture/chunk.h"

struct block_head {
    uint64_t thread, records, calls, first_ns, span_ns;
};

static struct block_head read_head(struct cursor *payload)
{
    struct block_head head = {.thread = cursor_varint(payload)};
    head.records = cursor_varint(payload);
    head.calls = cursor_varint(payload);
    head.first_ns = cursor_varint(payload);
    head.span_ns = cursor_varint(payload);
    return head;
}

bool capture_index_block(struct capture *capture, uint64_t offset, struct cursor payload)
{
    struct block_head head = read_head(&payload);
    if (payload.failed || !head.thread || head.thread >= capture->threads.size ||
        head.calls > head.records || head.records > CHUNK_SIZE_LIMIT)
        return false;
    struct capture_thread_calls *calls = &capture->thread_calls.data[head.thread];
    uint64_t last_ns, known_ns = calls->first_block ? calls->last_ns : head.first_ns;
    /* No sum in a view may wrap around. */
    if (__builtin_add_overflow(head.first_ns, head.span_ns, &last_ns) ||
        __builtin_add_overflow(capture->traced_ns, MAX(last_ns, known_ns) - known_ns,
                               &capture->traced_ns))
        return false;
    uint32_t index = (uint32_t)capture->blocks.size;
    vector_push(&capture->blocks, (struct capture_block){.offset = offset});
    if (calls->first_block) {
        capture->blocks.data[calls->last_block].next = index;
    } else {
        calls->first_block = index;
        calls->first_ns = head.first_ns;
    }
    calls->last_block = index;
    calls->last_ns = MAX(calls->last_ns, last_ns);
    calls->count += head.calls;
    capture->calls += head.calls;
    return true;
}

void call_reader_init(struct call_reader *reader, const struct capture *capture, thread_id thread)
{
    *reader = (struct call_reader){
        .capture = capture,
        .next_block = capture->thread_calls.data[thread].first_block,
    };
}

void call_reader_deinit(struct call_reader *reader)
{
    buffer_deinit(&reader->unpacked);
}

static bool unpack_column(struct cursor *payload, struct cursor *room, struct cursor *column)
{
    *column = cursor_slice(room, cursor_varint(payload));
    struct cursor stored = cursor_slice(payload, cursor_varint(payload));
    if (column->failed || stored.failed)
        return false;
    void *to = (void *)column->position;
    if (stored.left != column->left)
        return ZSTD_decompress(to, column->left, stored.position, stored.left) == column->left;
    if (stored.left)
        memcpy(to, stored.position, stored.left);
    return true;
}

static bool load_block(struct call_reader *reader)
{
    const struct capture_block *block = &reader->capture->blocks.data[reader->next_block];
    reader->next_block = block->next;
    cleanup(buffer_deinit) struct buffer stored = {0};
    struct chunk_header header;
    if (!chunk_read(reader->capture->fd, block->offset, &header, &stored))
        return false;
    struct cursor payload = cursor_make(stored.data + CHUNK_HEADER_SIZE, header.stored_size);
    struct block_head head = read_head(&payload);
    reader->time_ns = MAX(reader->time_ns, head.first_ns);
    reader->last_ns = MAX(reader->time_ns, head.first_ns + head.span_ns);

    reader->unpacked.size = 0;
    struct cursor room = cursor_make(buffer_extend(&reader->unpacked, header.size), header.size);
    for (int i = 0; i < COLUMN_COUNT; i++) {
        if (!unpack_column(&payload, &room, &reader->columns[i]))
            return false;
    }
    return reader->columns[COLUMN_TIMES].left == head.records;
}

static struct str read_values(struct cursor *column)
{
    uint64_t count = cursor_varint(column);
    const uint8_t *start = column->position;
    for (; count && !column->failed; count--)
        cursor_take(column, cursor_varint(column));
    return (struct str){(const char *)start, (size_t)(column->position - start)};
}

bool call_values_next(struct str *values, struct str *value)
{
    struct cursor cursor = cursor_make(values->data, values->size);
    struct cursor text = cursor_slice(&cursor, cursor_varint(&cursor));
    *value = (struct str){(const char *)text.position, text.left};
    *values = (struct str){(const char *)cursor.position, cursor.left};
    return !cursor.failed;
}

static bool any_failed(const struct call_reader *reader)
{
    bool failed = false;
    for (int i = 0; i < COLUMN_COUNT; i++)
        failed |= reader->columns[i].failed;
    return failed;
}

static void give_up(struct call_reader *reader)
{
    log_warning("%s is damaged; only the calls before the damage are shown", reader->capture->path);
    reader->damaged = true;
    reader->next_block = 0;
    memset(reader->columns, 0, sizeof reader->columns);
}

/* False for a record that is not to be shown. */
static bool decode(struct call_reader *reader, struct call_record *record)
{
    struct cursor *codes = &reader->columns[COLUMN_CODES],
                  *values = &reader->columns[COLUMN_VALUES];
    uint64_t code = cursor_varint(codes), tag = code & CALL_TAG_MASK;
    *record = (struct call_record){.time_ns = call_reader_advance(reader), .kind = CALL_EXIT};
    if (tag == TAG_ARGUMENTS || code == CODE_RESULT)
        record->values = read_values(values);
    if (tag != TAG_OTHER) {
        uint64_t frame = code >> CALL_TAG_BITS;
        codes->failed |=
            !frame || frame >= reader->capture->frames.size || reader->depth >= CAPTURE_DEPTH_LIMIT;
        record->kind = CALL_ENTRY;
        record->frame = (frame_id)frame;
        record->inherited = tag == TAG_INHERITED;
        return true;
    }
    switch (code) {
    case CODE_LOST:
        record->kind = CALL_LOST;
        record->lost = cursor_varint(values);
        return true;
    case CODE_LINE:
        record->kind = CALL_LINE;
        record->line = (uint32_t)cursor_varint(values);
        return reader->depth;
    case CODE_UNWOUND:
        record->ending = CALL_UNWOUND;
        return reader->depth;
    case CODE_UNFINISHED:
        record->ending = CALL_UNFINISHED;
        return reader->depth;
    case CODE_RETURN:
    case CODE_RESULT:
        return reader->depth;
    default: /* from a later release */
        return false;
    }
}

bool call_reader_next_rare(struct call_reader *reader, struct call_record *record)
{
    while (reader->columns[COLUMN_CODES].left || reader->next_block) {
        if (!reader->columns[COLUMN_CODES].left) {
            if (any_failed(reader) || !load_block(reader))
                give_up(reader);
            continue;
        }
        bool shown = decode(reader, record);
        if (any_failed(reader)) {
            give_up(reader);
        } else if (shown) {
            reader->depth += (uint32_t)((record->kind == CALL_ENTRY) - (record->kind == CALL_EXIT));
            return true;
        }
    }
    if (any_failed(reader))
        give_up(reader);
    if (!reader->depth)
        return false;
    reader->depth--;
    *record = (struct call_record){
        .time_ns = reader->time_ns,
        .kind = CALL_EXIT,
        .ending = CALL_UNFINISHED,
    };
    return true;
}
