#include "agent/sample/memory.h"

#include <errno.h>

enum {
    PAGE_TAG = 1,
    PROBE_SIZE = 8,
    /* About the ratio between the cost of a miss and that of fetching a span in vain. */
    LINE_AGE_LIMIT = 12,
    PAGE_AGE_LIMIT = 8,
};

/* glibc has it from 2.32. */
extern char __libc_single_threaded __attribute__((weak));

void reader_init(struct reader *reader, pid_t tid)
{
    reader->tid = tid;
    reader->count = 0;
    for (size_t i = 0; i < sizeof reader->index / sizeof *reader->index; i++)
        reader->index[i] = 0;
}

static uint16_t *place_of(struct reader *reader, uint64_t key)
{
    const size_t size = sizeof reader->index / sizeof *reader->index;
    size_t at = (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
    while (reader->index[at % size] && reader->spans[reader->index[at % size] - 1].key != key)
        at++;
    return &reader->index[at % size];
}

static size_t size_of(uint64_t key)
{
    return key & PAGE_TAG ? PROBE_SIZE : READER_LINE_SIZE;
}

static void add_span(struct reader *reader, uint16_t *place, struct reader_span span)
{
    span.place = (uint16_t)(place - reader->index);
    reader->spans[reader->count] = span;
    *place = (uint16_t)++reader->count;
}

/*
 * Keeps the spans that are still worth fetching, in the order of their addresses, and returns how
 * many there are. Only those that the last sample added are out of order.
 */
static uint32_t keep_spans(struct reader *reader)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < reader->count; i++) {
        struct reader_span span = reader->spans[i];
        reader->index[span.place] = 0;
        if (++span.age > (span.key & PAGE_TAG ? PAGE_AGE_LIMIT : LINE_AGE_LIMIT))
            continue;
        uint32_t at = count++;
        for (; at && reader->spans[at - 1].key > span.key; at--)
            reader->spans[at] = reader->spans[at - 1];
        reader->spans[at] = span;
    }
    reader->count = 0;
    return count;
}

/* Lays out the first `count` spans, with one source for neighbours. Returns the sources' end. */
static struct iovec *plan(struct reader *reader, uint32_t count)
{
    struct iovec *next = reader->sources;
    uint64_t last_end = 0;
    reader->used = 0;
    for (struct reader_span *span = reader->spans; span < reader->spans + count; span++) {
        uint64_t start = span->key & ~(uint64_t)PAGE_TAG, size = size_of(span->key);
        if (start == last_end && next > reader->sources)
            next[-1].iov_len += size;
        else
            *next++ = (struct iovec){(void *)start, size};
        last_end = start + size;
        span->offset = reader->used;
        reader->used += (uint32_t)size;
    }
    return next;
}

/*
 * The kernel pins each range on the remote side of these calls, and merely copies those on the
 * local side. So many ranges are gathered far faster by writing than by reading.
 */
static const uint8_t *gather(struct reader *reader, struct stack_range stack)
{
    uint32_t kept = keep_spans(reader);
    struct iovec *last = plan(reader, kept);
    *last = (struct iovec){(void *)stack.start, stack.size};
    struct iovec target = {reader->bytes, reader->used + stack.size};
    long got = kernel_call(process_vm_writev, reader->tid, reader->sources,
                           last + 1 - reader->sources, &target, 1);
    reader->used = (uint32_t)(target.iov_len + 7) & ~UINT32_C(7);
    for (const struct reader_span *span = reader->spans;
         reader->count < kept && (long)(span->offset + size_of(span->key)) <= got; span++)
        add_span(reader, place_of(reader, span->key), *span);
    return got == (long)target.iov_len ? reader->bytes + target.iov_len - stack.size : NULL;
}

const uint8_t *reader_begin(struct reader *reader, struct stack_range stack)
{
    reader->is_direct = &__libc_single_threaded && __libc_single_threaded;
    reader->last_page = 0;
    reader->stack.size = 0;
    bool fits = stack.size <= READER_STACK_ROOM;
    const uint8_t *bytes =
        gather(reader, fits && !reader->is_direct ? stack : (struct stack_range){0});
    if (fits && reader->is_direct)
        bytes = reader_find(reader, stack.start, stack.size);
    if (!fits || !bytes)
        return NULL;
    reader->stack = stack;
    return reader->stack_bytes = bytes;
}

size_t reader_copy(const struct reader *reader, void *to, uint64_t address, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)address, size};
    long got = kernel_call(process_vm_readv, reader->tid, &local, 1, &remote, 1);
    return got < 0 ? 0 : (size_t)got;
}

/* The kernel reads the set before it looks at the operation, which here is none. */
static bool is_readable(uint64_t page)
{
    return kernel_call(rt_sigprocmask, -1, page, 0, sizeof(uint64_t)) == -EINVAL;
}

static bool has_room(const struct reader *reader)
{
    return reader->count < READER_SPAN_LIMIT &&
           reader->used + READER_LINE_SIZE <= sizeof reader->bytes;
}

static bool is_mapped(struct reader *reader, uint64_t page)
{
    uint16_t *place = place_of(reader, page | PAGE_TAG);
    if (*place) {
        reader->spans[*place - 1].age = 0;
        return true;
    }
    if (!is_readable(page))
        return false;
    if (has_room(reader))
        add_span(reader, place, (struct reader_span){.key = page | PAGE_TAG});
    return true;
}

/* NULL if the line cannot be read, or there is no room to keep it. */
static const uint8_t *line_at(struct reader *reader, uint64_t line)
{
    uint16_t *place = place_of(reader, line);
    if (!*place) {
        if (!has_room(reader) || reader_copy(reader, reader->bytes + reader->used, line,
                                             READER_LINE_SIZE) != READER_LINE_SIZE)
            return NULL;
        add_span(reader, place, (struct reader_span){line, .offset = reader->used});
        reader->used += READER_LINE_SIZE;
    }
    struct reader_span *span = &reader->spans[*place - 1];
    span->age = 0;
    return reader->bytes + span->offset;
}

static bool is_sound(uint64_t address, size_t size)
{
    return address >= TARGET_PAGE_SIZE && address <= UINT64_MAX - TARGET_PAGE_SIZE - size;
}

const uint8_t *reader_find(struct reader *reader, uint64_t address, size_t size)
{
    uint64_t offset = address - reader->stack.start;
    if (offset < reader->stack.size && size <= reader->stack.size - offset)
        return reader->stack_bytes + offset;
    if (!is_sound(address, size))
        return NULL;
    if (!reader->is_direct) {
        offset = address % READER_LINE_SIZE;
        const uint8_t *line =
            offset + size <= READER_LINE_SIZE ? line_at(reader, address - offset) : NULL;
        return line ? line + offset : NULL;
    }
    for (uint64_t page = address & -(uint64_t)TARGET_PAGE_SIZE; page < address + size;
         page += TARGET_PAGE_SIZE) {
        if (page != reader->last_page && !is_mapped(reader, page))
            return NULL;
        reader->last_page = page;
    }
    return (const uint8_t *)address;
}

bool reader_read(struct reader *reader, void *to, uint64_t address, size_t size)
{
    const uint8_t *bytes = reader_find(reader, address, size);
    if (bytes)
        bytes_copy(to, bytes, size);
    if (bytes || reader->is_direct || !is_sound(address, size))
        return bytes;
    uint64_t end = address + size;
    for (uint8_t *out = to; address < end;) {
        size_t skipped = address % READER_LINE_SIZE, part = READER_LINE_SIZE - skipped;
        part = part < end - address ? part : end - address;
        const uint8_t *line = line_at(reader, address - skipped);
        if (!line)
            return reader_copy(reader, out, address, end - address) == end - address;
        bytes_copy(out, line + skipped, part);
        out += part;
        address += part;
    }
    return true;
}
