/*
 * Reads one thread's traced calls, a block at a time. Whatever the file holds, times never fall and
 * every entry gets an exit: calls that are open at the end are closed as unfinished.
 */
#pragma once

#include "capture/format.h"
#include "capture/read/reader.h"

enum call_record_kind {
    CALL_ENTRY,
    CALL_EXIT,
    CALL_LOST,
    CALL_LINE, /* of the innermost open call */
};

struct call_record {
    uint64_t time_ns;
    enum call_record_kind kind;
    frame_id frame;          /* of an entry */
    bool inherited;          /* of an entry: the call began unseen, some time before */
    enum call_ending ending; /* of an exit */
    uint64_t lost;           /* how many entries and exits are missing here */
    uint32_t line;
    /* Arguments or a result, for call_values_next; NULL if none. Valid until the next record. */
    struct str values;
};

/* Start with call_reader_init. */
struct call_reader {
    const struct capture *capture;
    bool damaged;        /* the pass stopped early, at a record that makes no sense */
    uint32_t next_block; /* an index of the capture's blocks; 0 after the last */
    uint32_t depth;
    uint64_t time_ns, last_ns; /* now, and the latest that the block's head allows */
    struct buffer unpacked;
    struct cursor columns[COLUMN_COUNT];
};

void call_reader_init(struct call_reader *reader, const struct capture *capture, thread_id thread);
void call_reader_deinit(struct call_reader *reader);

/* Takes one value off the front of a record's values. False at the end. */
bool call_values_next(struct str *values, struct str *value);

/* For the reader: lists the chunk of calls at `offset`. False if it makes no sense. */
bool capture_index_block(struct capture *capture, uint64_t offset, struct cursor payload);

/* For call_reader_next: any record but a return, or a plain entry of at most two bytes. */
bool call_reader_next_rare(struct call_reader *reader, struct call_record *record);

/* For call_reader_next: moves on to the next record's time. */
static inline uint64_t call_reader_advance(struct call_reader *reader)
{
    uint64_t delta = cursor_u8(&reader->columns[COLUMN_TIMES]);
    if (delta & 0x80)
        delta = (delta & 0x7f) | cursor_varint(&reader->columns[COLUMN_LONG_TIMES]) << 7;
    return reader->time_ns += MIN(delta, reader->last_ns - reader->time_ns);
}

/* False at the end. */
static inline __attribute__((always_inline)) bool call_reader_next(struct call_reader *reader,
                                                                   struct call_record *record)
{
    struct cursor *codes = &reader->columns[COLUMN_CODES];
    if (codes->left < 2)
        return call_reader_next_rare(reader, record);
    size_t size = 1 + (codes->position[0] >> 7);
    uint32_t code = codes->position[0] & 0x7f;
    if (size == 2)
        code |= (uint32_t)codes->position[1] << 7;
    frame_id frame = code >> CALL_TAG_BITS;
    if (code == CODE_RETURN && reader->depth) {
        *record = (struct call_record){.kind = CALL_EXIT};
        reader->depth--;
    } else if ((code & CALL_TAG_MASK) == TAG_ENTRY && code < 1 << 14 && frame &&
               frame < reader->capture->frames.size && reader->depth < CAPTURE_DEPTH_LIMIT) {
        *record = (struct call_record){.kind = CALL_ENTRY, .frame = frame};
        reader->depth++;
    } else {
        return call_reader_next_rare(reader, record);
    }
    codes->position += size;
    codes->left -= size;
    record->time_ns = call_reader_advance(reader);
    return true;
}
