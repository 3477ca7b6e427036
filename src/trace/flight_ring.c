#include "trace/flight_ring.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"

enum {
    SEGMENT_COUNT = 16, /* the oldest is let go at once */
    BATCH_LIMIT = 64 << 10,
    ROOT_VALUES_LIMIT = 4 << 20, /* past it, calls that are still open lose their arguments */
    START_BATCH = 0x3f,          /* times count from 0 again */
    SWITCH_THREAD = 0x40,
    END_THREAD = 0x41,
    HAS_VALUES = 0x80,
};

struct flight_thread {
    thread_id id;
    /* The entries of the calls that were open after the last item that was let go. */
    struct buffer roots;
    VECTOR(size_t) root_offsets;
};

struct flight_ring {
    uint64_t segment_size, calls_let_go, latest_ns;
    struct buffer segments[SEGMENT_COUNT];
    size_t newest;
    struct map threads; /* id -> struct flight_thread, as of the last item that was taken out */
    VECTOR(struct str) values;
};

static void encode(struct buffer *out, const struct trace_item *item, uint64_t previous_ns)
{
    buffer_put_u8(out, item->kind | (item->values ? HAS_VALUES : 0));
    buffer_put_zigzag(out, (int64_t)(item->time_ns - previous_ns));
    buffer_put_varint(out, item->number);
    if (!item->values)
        return;
    buffer_put_varint(out, item->value_count);
    for (size_t i = 0; i < item->value_count; i++) {
        buffer_put_varint(out, item->values[i].size);
        buffer_put(out, item->values[i].data, item->values[i].size);
    }
}

static struct trace_item decode(struct flight_ring *ring, struct cursor *cursor,
                                uint64_t previous_ns)
{
    uint8_t code = cursor_u8(cursor);
    struct trace_item item = {.kind = code & ~HAS_VALUES};
    item.time_ns = previous_ns + (uint64_t)cursor_zigzag(cursor);
    item.number = cursor_varint(cursor);
    if (code & HAS_VALUES) {
        item.value_count = cursor_varint(cursor);
        item.values = vector_reserve(&ring->values, item.value_count);
        for (size_t i = 0; i < item.value_count; i++) {
            size_t size = cursor_varint(cursor);
            ring->values.data[i] = (struct str){(const char *)cursor_take(cursor, size), size};
        }
    }
    return item;
}

static void let_go(struct flight_ring *ring, struct flight_thread *thread,
                   const struct trace_item *item)
{
    if (item->kind == TRACED_ENTRY || item->kind == TRACED_INHERITED) {
        vector_push(&thread->root_offsets, thread->roots.size);
        struct trace_item root = *item;
        if (thread->roots.size > ROOT_VALUES_LIMIT)
            root.values = NULL;
        encode(&thread->roots, &root, 0);
    } else if (item->kind == TRACED_EXIT && thread->root_offsets.size) {
        thread->roots.size = thread->root_offsets.data[--thread->root_offsets.size];
        ring->calls_let_go++;
    }
}

static void write_roots(struct flight_ring *ring, struct flight_thread *thread,
                        struct capture_writer *writer)
{
    for (struct cursor cursor = cursor_make(thread->roots.data, thread->roots.size); cursor.left;) {
        struct trace_item item = decode(ring, &cursor, 0);
        trace_item_write(&item, writer, thread->id);
    }
    thread->roots.size = 0;
}

static void put_mark(struct flight_batch *batch, int kind, uint64_t number)
{
    encode(&batch->bytes,
           &(struct trace_item){.kind = (enum trace_item_kind)kind, .number = number}, 0);
}

void flight_batch_add(struct flight_batch *batch, thread_id thread, const struct trace_item *item)
{
    if (!batch->bytes.size) {
        put_mark(batch, START_BATCH, thread);
        batch->time_ns = 0;
    } else if (batch->thread != thread) {
        put_mark(batch, SWITCH_THREAD, thread);
    }
    encode(&batch->bytes, item, batch->time_ns);
    batch->thread = thread;
    batch->time_ns = item->time_ns;
}

void flight_batch_end_thread(struct flight_batch *batch, thread_id thread, uint64_t time_ns)
{
    flight_batch_add(
        batch, thread,
        &(struct trace_item){.kind = (enum trace_item_kind)END_THREAD, .time_ns = time_ns});
    batch->thread = 0;
}

size_t flight_batch_limit(uint64_t ring_size)
{
    return MIN(ring_size / SEGMENT_COUNT / 4, BATCH_LIMIT);
}

struct flight_ring *flight_ring_create(uint64_t size)
{
    struct flight_ring *ring = xcalloc(1, sizeof *ring);
    ring->segment_size = size / SEGMENT_COUNT;
    return ring;
}

static struct flight_thread *find_thread(struct flight_ring *ring, thread_id id)
{
    struct flight_thread *thread = map_get_pointer(&ring->threads, id);
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        thread->id = id;
        map_put_pointer(&ring->threads, id, thread);
    }
    return thread;
}

static void remove_thread(struct flight_ring *ring, struct flight_thread *thread)
{
    map_remove(&ring->threads, thread->id);
    buffer_deinit(&thread->roots);
    vector_deinit(&thread->root_offsets);
    free(thread);
}

/* Writes a segment or, without a writer, lets it go. */
static void empty_segment(struct flight_ring *ring, struct buffer *segment,
                          struct capture_writer *writer)
{
    struct flight_thread *thread = NULL;
    struct trace_item item = {0};
    for (struct cursor cursor = cursor_make(segment->data, segment->size); cursor.left;) {
        item = decode(ring, &cursor, item.time_ns);
        int kind = (int)item.kind;
        ring->latest_ns = MAX(ring->latest_ns, item.time_ns);
        if (kind == START_BATCH || kind == SWITCH_THREAD || !thread) {
            item.time_ns = kind == START_BATCH ? 0 : item.time_ns;
            thread = find_thread(ring, (thread_id)item.number);
            if (writer)
                write_roots(ring, thread, writer);
        } else if (kind == END_THREAD) {
            if (writer)
                capture_track_end(capture_track(writer, thread->id), item.time_ns);
            remove_thread(ring, thread);
            thread = NULL;
        } else if (writer) {
            trace_item_write(&item, writer, thread->id);
        } else {
            let_go(ring, thread, &item);
        }
    }
    segment->size = 0;
}

void flight_ring_add(struct flight_ring *ring, struct str batch)
{
    size_t held = ring->segments[ring->newest].size;
    if (held && held + batch.size > ring->segment_size) {
        ring->newest = (ring->newest + 1) % SEGMENT_COUNT;
        empty_segment(ring, &ring->segments[ring->newest], NULL);
    }
    buffer_put(&ring->segments[ring->newest], batch.data, batch.size);
}

uint64_t flight_ring_write(struct flight_ring *ring, struct capture_writer *writer)
{
    for (size_t i = 1; i <= SEGMENT_COUNT; i++)
        empty_segment(ring, &ring->segments[(ring->newest + i) % SEGMENT_COUNT], writer);
    map_for_each(entry, &ring->threads) {
        write_roots(ring, entry->pointer, writer);
        capture_track_end(capture_track(writer, (thread_id)entry->key), ring->latest_ns);
    }
    return ring->calls_let_go;
}
