#include "alloc/blocks.h"

#include "capture/memory.h"
#include "process/span_history.h"

static struct capture_writer *writer_of(const struct blocks *blocks)
{
    return blocks->process->registry->writer;
}

static void write_value(struct blocks *blocks, const char *name, struct capture_value value)
{
    struct capture_writer *writer = writer_of(blocks);
    struct capture_measure measure = {capture_add_string(writer, str_from(name)),
                                      capture_add_string(writer, str_from(MEMORY_UNIT)),
                                      MEASURE_AMOUNT, blocks->period};
    value.measure = capture_add_measure(writer, &measure);
    capture_add_value(writer, &value);
    blocks->last_thread = value.thread;
}

void blocks_deinit(struct blocks *blocks)
{
    map_deinit_and_free(&blocks->live);
}

static void add(struct blocks *blocks, const char *name, struct capture_value block)
{
    block.time_ns = MAX(block.time_ns, blocks->start_ns);
    if (map_get(&blocks->live, block.object)) {
        blocks_free(blocks, block.object, block.time_ns);
        capture_add_loss(writer_of(blocks), LOSS_FREES, 1);
    }
    struct capture_value *kept = xmalloc(sizeof *kept);
    *kept = block;
    map_put_pointer(&blocks->live, block.object, kept);
    write_value(blocks, name, block);
}

void blocks_allocate(struct blocks *blocks, struct capture_value block)
{
    block.labels = span_labels_of(blocks->process->registry, block.thread, block.time_ns);
    add(blocks, MEASURE_ALLOCATED, block);
}

void blocks_free(struct blocks *blocks, uint64_t address, uint64_t time_ns)
{
    struct capture_value *block = map_get_pointer(&blocks->live, address);
    blocks->last_freed.size = 0;
    if (!block)
        return;
    blocks->last_freed = *block;
    blocks->last_freed.time_ns = MAX(time_ns, block->time_ns);
    write_value(blocks, MEASURE_FREED, blocks->last_freed);
    map_remove(&blocks->live, address);
    free(block);
}

void blocks_keep_part(struct blocks *blocks, uint64_t address, uint64_t size)
{
    struct capture_value part = blocks->last_freed;
    uint64_t offset = address - part.object;
    if (offset >= part.size || !size)
        return;
    size = MIN(size, part.size - offset);
    part.amount = (uint64_t)((unsigned __int128)part.amount * size / part.size);
    part.object = address;
    part.size = size;
    add(blocks, MEASURE_CARRIED, part);
}

size_t blocks_free_all(struct blocks *blocks, uint64_t time_ns)
{
    VECTOR(uint64_t) addresses = {0};
    map_for_each(entry, &blocks->live) {
        const struct capture_value *block = entry->pointer;
        if (block->time_ns <= MAX(time_ns, blocks->start_ns))
            vector_push(&addresses, entry->key);
    }
    size_t count = addresses.size;
    vector_for_each(address, &addresses)
        blocks_free(blocks, *address, time_ns);
    vector_deinit(&addresses);
    return count;
}

void blocks_note_exit(struct blocks *blocks, uint64_t time_ns)
{
    if (blocks->last_thread)
        write_value(blocks, MEASURE_EXITED,
                    (struct capture_value){time_ns, .thread = blocks->last_thread});
}

/* A block outlives its thread, which the new capture then has for the block's sake alone. */
thread_id carry_thread_id(struct carrier *carrier, thread_id id)
{
    thread_id carried = (thread_id)map_get(&carrier->threads, id);
    if (carried)
        return carried;
    struct capture_thread old = carrier->copy->from->threads.data[id];
    const struct thread *thread = map_get_pointer(&carrier->process->threads, old.tid);
    struct capture_thread ended = {carrier->process->id, old.tid,
                                   copy_string(carrier->copy, old.name)};
    carried = thread && thread->id ? thread->id : capture_put_thread(carrier->copy->to, 0, &ended);
    map_put(&carrier->threads, id, carried);
    return carried;
}

void blocks_carry(struct blocks *blocks, struct carrier *carrier)
{
    blocks->start_ns = carrier->copy->from->end_ns;
    blocks->last_thread = 0;
    blocks->last_freed.size = 0;
    map_for_each(entry, &blocks->live) {
        struct capture_value *block = entry->pointer;
        block->time_ns = blocks->start_ns;
        block->thread = carry_thread_id(carrier, block->thread);
        block->stack = copy_stack(carrier->copy, block->stack);
        block->labels = copy_labels(carrier->copy, block->labels);
        write_value(blocks, MEASURE_CARRIED, *block);
    }
}
