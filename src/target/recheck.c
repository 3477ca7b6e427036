#include "target/recheck.h"

#include <limits.h>
#include <string.h>

#include "base/cleanup.h"

enum {
    RANGE_LIMIT = 1024 /* reading this much costs less than another range does */
};

void recheck_deinit(struct recheck *recheck)
{
    vector_deinit(&recheck->items);
}

uint64_t recheck_read(struct recheck *recheck, struct memory memory, uint64_t address, size_t size)
{
    uint64_t value = memory_read_integer(memory, address, size);
    vector_push(&recheck->items, (struct recheck_item){address, value, size});
    return value;
}

/* Neighbouring items, up to the one at `end_item`. */
struct group {
    uint64_t start, end;
    size_t first_item, end_item;
};

static bool group_holds(const struct recheck *recheck, const struct group *group,
                        const uint8_t *bytes)
{
    for (size_t i = group->first_item; i < group->end_item; i++) {
        const struct recheck_item *item = &recheck->items.data[i];
        if (memcmp(bytes + (item->address - group->start), &item->value, item->size) != 0)
            return false;
    }
    return true;
}

bool recheck_holds(const struct recheck *recheck, struct memory memory)
{
    if (memory.core)
        return true;
    auto_vector VECTOR(struct group) groups = {0};
    for (size_t i = 0; i < recheck->items.size; i++) {
        uint64_t start = recheck->items.data[i].address, end = start + recheck->items.data[i].size;
        struct group *last = groups.size ? vector_last(&groups) : NULL;
        if (end < start)
            return false;
        if (last && MAX(last->end, end) - MIN(last->start, start) <= RANGE_LIMIT)
            *last = (struct group){MIN(last->start, start), MAX(last->end, end), last->first_item,
                                   i + 1};
        else
            vector_push(&groups, (struct group){start, end, i, i + 1});
    }
    for (size_t i = groups.size; i-- > 1;) {
        struct group earlier = groups.data[i - 1];
        vector_push(&groups, earlier);
    }

    struct iovec ranges[IOV_MAX];
    auto_free uint8_t *bytes = xmalloc(MIN(groups.size, IOV_MAX) * RANGE_LIMIT + 1);
    for (size_t done = 0; done < groups.size; done += IOV_MAX) {
        const struct group *part = groups.data + done;
        size_t count = MIN(groups.size - done, IOV_MAX);
        struct iovec local = {bytes, 0};
        for (size_t i = 0; i < count; local.iov_len += ranges[i++].iov_len) /* NOLINTNEXTLINE */
            ranges[i] = (struct iovec){(void *)part[i].start, part[i].end - part[i].start};
        if (process_vm_readv(memory.id, &local, 1, ranges, count, 0) != (ssize_t)local.iov_len)
            return false;
        for (size_t i = 0, at = 0; i < count; at += ranges[i++].iov_len) {
            if (!group_holds(recheck, &part[i], bytes + at))
                return false;
        }
    }
    return true;
}
