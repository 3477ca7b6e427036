#include "capture/write/track.h"

#include <assert.h>

#include "capture/chunk.h"
#include "capture/write/writer_state.h"

enum {
    /* A reader holds one block of each thread, so they are no larger than compression needs. */
    BLOCK_RECORDS = 32 << 10,
    BLOCK_VALUES_SIZE = 256 << 10,
    FIRST_ROOM = 64, /* records; most threads of a program with thousands make few calls */
    VARINT_LIMIT = 10,
    NOISY_HASH_LOG = 6,
    RAW_COLUMN_LIMIT = 32, /* a Zstandard frame would be no smaller */
};

struct capture_track {
    struct capture_writer *writer;
    thread_id thread;
    uint32_t depth;
    uint64_t excess,
        dropped; /* calls past CAPTURE_DEPTH_LIMIT: those open, and those yet to be marked */
    uint64_t time_ns;

    /* The open block. */
    uint64_t first_ns;
    uint32_t records, calls;
    uint32_t room; /* the records for which the columns have capacity */
    struct buffer columns[COLUMN_COUNT];
};

static void pack_column(struct capture_writer *writer, const struct buffer *column, bool noisy)
{
    struct str stored = {(const char *)column->data, column->size};
    if (column->size > RAW_COLUMN_LIMIT) {
        if (!writer->column_zstd)
            writer->column_zstd = ZSTD_createCCtx();
        /* Short matches in times are chance: coding each byte alone is both smaller and faster. */
        ZSTD_CCtx_setParameter(writer->column_zstd, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(writer->column_zstd, ZSTD_c_minMatch, noisy ? 7 : 0);
        ZSTD_CCtx_setParameter(writer->column_zstd, ZSTD_c_hashLog, noisy ? NOISY_HASH_LOG : 0);
        size_t bound = ZSTD_compressBound(column->size);
        writer->fields.size = 0;
        uint8_t *frame = buffer_extend(&writer->fields, bound);
        size_t size = ZSTD_compress2(writer->column_zstd, frame, bound, column->data, column->size);
        assert(!ZSTD_isError(size));
        if (size < column->size)
            stored = (struct str){(const char *)frame, size};
    }
    buffer_put_varint(&writer->packed, column->size);
    buffer_put_varint(&writer->packed, stored.size);
    buffer_put(&writer->packed, stored.data, stored.size);
}

static void pack_block(struct capture_track *track)
{
    struct capture_writer *writer = track->writer;
    if (track->records && !writer->failure) {
        writer_pack_definitions(writer);
        size_t start = chunk_begin(&writer->packed), size = 0;
        uint64_t head[] = {track->thread, track->records, track->calls, track->first_ns,
                           track->time_ns - track->first_ns};
        for (size_t i = 0; i < ARRAY_SIZE(head); i++)
            buffer_put_varint(&writer->packed, head[i]);
        for (int i = 0; i < COLUMN_COUNT; i++) {
            pack_column(writer, &track->columns[i], i == COLUMN_TIMES || i == COLUMN_LONG_TIMES);
            size += track->columns[i].size;
        }
        chunk_end(&writer->packed, start, CHUNK_CALLS, size);
        writer_spill(writer);
    }
    writer->totals.calls += track->calls;
    track->records = track->calls = track->room = 0;
    for (int i = 0; i < COLUMN_COUNT; i++)
        track->columns[i].size = 0;
}

static void reserve(struct buffer *column, size_t size)
{
    buffer_extend(column, size);
    column->size -= size;
}

static __attribute__((noinline)) void make_room(struct capture_track *track, uint64_t time_ns)
{
    if (track->records == BLOCK_RECORDS)
        pack_block(track);
    if (!track->records)
        track->first_ns = track->time_ns = MAX(time_ns, track->time_ns);
    track->room = MAX(2 * track->records, FIRST_ROOM);
    size_t added = track->room - track->records;
    reserve(&track->columns[COLUMN_CODES], added * VARINT_LIMIT);
    reserve(&track->columns[COLUMN_TIMES], added);
    reserve(&track->columns[COLUMN_LONG_TIMES], added * VARINT_LIMIT);
}

static inline void put_reserved_varint(struct buffer *column, uint64_t value)
{
    uint8_t *start = column->data, *at = start + column->size;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    column->size = (size_t)(at - start);
}

static inline void put_call_record(struct capture_track *track, uint64_t time_ns, uint64_t code)
{
    if (track->records == track->room)
        make_room(track, time_ns);
    uint64_t delta = time_ns > track->time_ns ? time_ns - track->time_ns : 0;
    track->time_ns += delta;
    track->records++;
    struct buffer *times = &track->columns[COLUMN_TIMES];
    times->data[times->size++] = (uint8_t)(delta < 0x80 ? delta : delta | 0x80);
    if (delta >= 0x80)
        put_reserved_varint(&track->columns[COLUMN_LONG_TIMES], delta >> 7);
    put_reserved_varint(&track->columns[COLUMN_CODES], code);
}

static __attribute__((noinline)) void drop_entry(struct capture_track *track)
{
    if (!track->excess++)
        capture_add_note(track->writer, "calls more than 4,194,304 deep were left out");
    track->dropped++;
    capture_add_loss(track->writer, LOSS_CALLS, 2);
}

static __attribute__((noinline)) void drop_exit(struct capture_track *track, uint64_t time_ns)
{
    if (--track->excess)
        return;
    capture_mark_lost(track, time_ns, 2 * track->dropped);
    track->dropped = 0;
}

static inline bool put_entry(struct capture_track *track, uint64_t time_ns, frame_id frame,
                             enum call_tag tag)
{
    if (track->depth == CAPTURE_DEPTH_LIMIT) {
        drop_entry(track);
        return false;
    }
    put_call_record(track, time_ns, (uint64_t)frame << CALL_TAG_BITS | tag);
    track->calls += tag != TAG_INHERITED;
    track->depth++;
    return true;
}

static inline bool put_exit(struct capture_track *track, uint64_t time_ns, enum call_code code)
{
    if (track->excess) {
        drop_exit(track, time_ns);
        return false;
    }
    if (!track->depth)
        return false;
    put_call_record(track, time_ns, code);
    track->depth--;
    return true;
}

static void put_values(struct capture_track *track, const struct str *values, size_t count)
{
    struct buffer *column = &track->columns[COLUMN_VALUES];
    count = MIN(count, CAPTURE_ARGUMENT_LIMIT);
    buffer_put_varint(column, count);
    for (size_t i = 0; i < count; i++) {
        size_t size = MIN(values[i].size, CAPTURE_VALUE_LIMIT);
        buffer_put_varint(column, size);
        buffer_put(column, values[i].data, size);
    }
    if (column->size >= BLOCK_VALUES_SIZE)
        pack_block(track);
}

void capture_enter(struct capture_track *track, uint64_t time_ns, frame_id frame)
{
    put_entry(track, time_ns, frame, TAG_ENTRY);
}

void capture_exit(struct capture_track *track, uint64_t time_ns)
{
    put_exit(track, time_ns, CODE_RETURN);
}

void capture_enter_with(struct capture_track *track, uint64_t time_ns, frame_id frame,
                        const struct str *arguments, size_t count)
{
    if (put_entry(track, time_ns, frame, TAG_ARGUMENTS))
        put_values(track, arguments, count);
}

void capture_exit_with(struct capture_track *track, uint64_t time_ns, struct str result)
{
    if (put_exit(track, time_ns, CODE_RESULT))
        put_values(track, &result, 1);
}

void capture_enter_inherited(struct capture_track *track, uint64_t time_ns, frame_id frame)
{
    put_entry(track, time_ns, frame, TAG_INHERITED);
}

void capture_exit_as(struct capture_track *track, uint64_t time_ns, enum call_ending ending)
{
    static const enum call_code codes[] = {
        [CALL_RETURNED] = CODE_RETURN,
        [CALL_UNWOUND] = CODE_UNWOUND,
        [CALL_UNFINISHED] = CODE_UNFINISHED,
    };
    put_exit(track, time_ns, codes[ending]);
}

void capture_mark_lost(struct capture_track *track, uint64_t time_ns, uint64_t count)
{
    put_call_record(track, time_ns, CODE_LOST);
    buffer_put_varint(&track->columns[COLUMN_VALUES], count);
}

void capture_mark_line(struct capture_track *track, uint64_t time_ns, uint32_t line)
{
    if (!track->depth || track->excess)
        return;
    put_call_record(track, time_ns, CODE_LINE);
    buffer_put_varint(&track->columns[COLUMN_VALUES], line);
}

static void track_destroy(struct capture_track *track)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        buffer_deinit(&track->columns[i]);
    free(track);
}

void capture_track_end(struct capture_track *track, uint64_t time_ns)
{
    while (track->depth)
        put_exit(track, time_ns, CODE_UNFINISHED);
    pack_block(track);
    map_remove(&track->writer->tracks, track->thread);
    track_destroy(track);
}

static void flush_tracks(struct capture_writer *writer, bool destroy)
{
    map_for_each(entry, &writer->tracks)
        (destroy ? track_destroy : pack_block)(entry->pointer);
}

struct capture_track *capture_track(struct capture_writer *writer, thread_id thread)
{
    struct capture_track *track = map_get_pointer(&writer->tracks, thread);
    if (!track) {
        track = xcalloc(1, sizeof *track);
        writer->flush_tracks = flush_tracks;
        *track = (struct capture_track){.writer = writer, .thread = thread};
        map_put_pointer(&writer->tracks, thread, track);
    }
    return track;
}
