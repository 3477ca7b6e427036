/*
 * Reads a run of plain entries and returns, which nearly all of a trace is. It stands in for a
 * call_reader with so little state that a loop over it can keep all of that in registers.
 */
#pragma once

#include "capture/read/call_reader.h"

enum {
    PLAIN_RUN_LIMIT = 4096 /* of records, and so of how much deeper a run can lead */
};

struct plain_calls {
    const uint8_t *codes, *times, *times_end;
    uint64_t time_ns; /* of the last record */
    uint64_t until_ns;
    uint32_t depth, frame_count;
};

/* The run ends before the first record that is later than `until_ns`. It may be empty. */
static inline struct plain_calls plain_calls_begin(const struct call_reader *reader,
                                                   uint64_t until_ns)
{
    const struct cursor *codes = &reader->columns[COLUMN_CODES];
    const struct cursor *times = &reader->columns[COLUMN_TIMES];
    size_t count = MIN(MIN(codes->left / 2, times->left), PLAIN_RUN_LIMIT);
    until_ns = MIN(until_ns, reader->last_ns);
    count = until_ns < reader->time_ns ? 0 : MIN(count, CAPTURE_DEPTH_LIMIT - reader->depth);
    /* A code of more than two bytes is not plain. */
    size_t frame_count = MIN(reader->capture->frames.size, 1 << (14 - CALL_TAG_BITS));
    return (struct plain_calls){
        codes->position,      times->position, count ? times->position + count : times->position,
        reader->time_ns,      until_ns,        reader->depth,
        (uint32_t)frame_count};
}

/* `frame` gets that of an entry, or 0 for a return. False at the end of the run. */
static inline __attribute__((always_inline)) bool
plain_calls_next(struct plain_calls *run, struct call_reader *reader, frame_id *frame)
{
    if (run->times == run->times_end)
        return false;
    uint32_t code = run->codes[0], size = 1;
    if (code & 0x80) {
        code = (code & 0x7f) | (uint32_t)run->codes[1] << 7;
        size = 2;
    }
    bool is_return = code == CODE_RETURN;
    *frame = is_return ? 0 : code >> CALL_TAG_BITS;
    if (is_return ? !run->depth
                  : (code & CALL_TAG_MASK) != TAG_ENTRY || *frame - 1 >= run->frame_count - 1)
        return false;

    uint64_t delta = *run->times;
    if (delta & 0x80) {
        struct cursor rest = reader->columns[COLUMN_LONG_TIMES];
        delta = (delta & 0x7f) | cursor_varint(&rest) << 7;
        if (delta <= run->until_ns - run->time_ns)
            reader->columns[COLUMN_LONG_TIMES] = rest;
    }
    if (delta > run->until_ns - run->time_ns)
        return false;
    run->time_ns += delta;
    run->depth += is_return ? UINT32_MAX : 1;
    run->codes += size;
    run->times++;
    return true;
}

/* The reader goes on after the run. */
static inline void plain_calls_end(const struct plain_calls *run, struct call_reader *reader)
{
    struct cursor *codes = &reader->columns[COLUMN_CODES], *times = &reader->columns[COLUMN_TIMES];
    cursor_take(codes, (size_t)(run->codes - codes->position));
    cursor_take(times, (size_t)(run->times - times->position));
    reader->time_ns = run->time_ns;
    reader->depth = run->depth;
}
