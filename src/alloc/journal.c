#include "alloc/journal.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/poll/ledger.h"

enum {
    /* A recording keeps 150 brief blocks a second, after a first 12,000. */
    BRIEF_COST_NS = NS_PER_S / 150,
    /* More stacks than this with no event are those of events that were lost. */
    STRAY_STACK_LIMIT = 1 << 16,
};

#define BRIEF_BURST_NS (80 * NS_PER_S)
/* No sample is worth more, whatever a damaged record says. */
#define AMOUNT_LIMIT 0x1p48

struct block_event {
    enum {
        EVENT_ALLOCATED,
        EVENT_FREED,
        EVENT_REMAINS,
        EVENT_DOUBT, /* any earlier block may have been freed unseen */
    } kind;
    uint64_t time_ns, address, size, serial;
    uint64_t amount; /* 0 for an allocation that has been thinned out */
    uint64_t read;
};

void journal_deinit(struct journal *journal)
{
    blocks_deinit(&journal->blocks);
    vector_deinit(&journal->events);
    map_deinit(&journal->stacks);
}

void journal_add_stack(struct journal *journal, uint64_t serial, thread_id thread, stack_id stack)
{
    map_put(&journal->stacks, serial, (uint64_t)thread << 32 | stack);
}

/* The size, divided by the chance that such a block had of being sampled. */
static uint64_t weigh(const struct block_record *block)
{
    double size = (double)block->size;
    double chance = block->interval ? -expm1(-size / (double)block->interval) : 1;
    return (uint64_t)fmin(round(size * (double)block->one_in / chance), AMOUNT_LIMIT);
}

void journal_add_record(struct journal *journal, const struct agent_record *record)
{
    struct block_record block = {0};
    memcpy(&block, record->data, MIN(record->size, sizeof block));
    bool is_allocation = record->kind == RECORD_ALLOCATED;
    if (!block.address || (double)block.size > AMOUNT_LIMIT || (is_allocation && !block.size))
        return;
    vector_push(&journal->events,
                (struct block_event){is_allocation                  ? EVENT_ALLOCATED
                                     : record->kind == RECORD_FREED ? EVENT_FREED
                                                                    : EVENT_REMAINS,
                                     coarse_ns(MIN(block.time_ns, clock_now())), block.address,
                                     block.size, block.serial, is_allocation ? weigh(&block) : 0,
                                     journal->reads});
}

/* A block whose free was lost may be in a part of the log that only the next read gets to. */
void journal_end_read(struct journal *journal, const struct process_entry *entry)
{
    uint64_t doubted_ns = __atomic_load_n(&entry->doubted_ns, __ATOMIC_ACQUIRE);
    if (doubted_ns != journal->doubted_ns)
        journal->doubting_reads = 2;
    journal->doubted_ns = doubted_ns;
    journal->reads++;
    if (!journal->doubting_reads)
        return;
    journal->doubting_reads--;
    vector_push(&journal->events,
                (struct block_event){EVENT_DOUBT, .time_ns = MIN(doubted_ns, clock_now())});
}

/* A stack is written before its block, so the read after the block's has it, if any does. */
static size_t count_ready(const struct journal *journal)
{
    vector_for_each(event, &journal->events) {
        if (event->serial && journal->reads < event->read + 2 &&
            !map_get(&journal->stacks, event->serial))
            return (size_t)(event - journal->events.data);
    }
    return journal->events.size;
}

/* One that weighs a third of the threshold is kept one time in three, and then weighs all of it. */
static void thin_block(struct thinning *thinning, struct block_event *event)
{
    uint64_t factor = pace_factor(&thinning->pace, event->time_ns, BRIEF_BURST_NS);
    uint64_t threshold = factor * DEFAULT_ALLOCATION_INTERVAL;
    if (factor > 1 && event->amount < threshold) {
        bool is_kept = erand48(thinning->random) * (double)threshold < (double)event->amount;
        event->amount = is_kept ? threshold : 0;
    }
    if (event->amount)
        pace_charge(&thinning->pace, event->time_ns, BRIEF_COST_NS);
}

/* A block is brief if its free is at hand already. The others show leaks, and are all kept. */
static void thin(struct thinning *thinning, struct block_event *events, size_t count)
{
    cleanup(map_deinit) struct map open = {0};
    for (struct block_event *event = events; event < events + count; event++) {
        if (event->kind == EVENT_ALLOCATED)
            map_put_pointer(&open, event->address, event);
        struct block_event *allocation =
            event->kind == EVENT_FREED ? map_get_pointer(&open, event->address) : NULL;
        if (!allocation)
            continue;
        map_remove(&open, event->address);
        if (event + 1 == events + count || event[1].kind != EVENT_REMAINS)
            thin_block(thinning, allocation);
    }
}

static void write_allocation(struct journal *journal, const struct block_event *event)
{
    struct process *process = journal->blocks.process;
    uint64_t origin = map_get(&journal->stacks, event->serial);
    struct capture_value block = {event->time_ns,
                                  event->amount,
                                  event->address,
                                  event->size,
                                  .thread = (thread_id)(origin >> 32),
                                  .stack = (stack_id)origin};
    if (origin)
        map_remove(&journal->stacks, event->serial);
    if (!event->amount)
        return;
    if (!origin) { /* its bytes still count */
        capture_add_loss(process->registry->writer, LOSS_STACK_UNREADABLE, 1);
        struct sighting sighting = {.kind = SIGHTING_ONGOING};
        block.thread = thread_identify(thread_meet(process, process->pid, sighting), NULL, 0);
        block.stack =
            decoder_unknown_stack(tracker_of(process->registry)->decoder, LOSS_RUN_TOO_SHORT).stack;
    }
    blocks_allocate(&journal->blocks, block);
}

static void write_event(struct journal *journal, const struct block_event *event)
{
    struct blocks *blocks = &journal->blocks;
    switch (event->kind) {
    case EVENT_ALLOCATED:
        write_allocation(journal, event);
        break;
    case EVENT_FREED:
        blocks_free(blocks, event->address, event->time_ns);
        break;
    case EVENT_REMAINS:
        blocks_keep_part(blocks, event->address, event->size);
        break;
    case EVENT_DOUBT:
        capture_add_loss(blocks->process->registry->writer, LOSS_FREES,
                         blocks_free_all(blocks, event->time_ns));
        break;
    }
}

void journal_write(struct journal *journal, struct thinning *thinning, bool is_last)
{
    struct block_event *events = journal->events.data;
    size_t count = is_last ? journal->events.size : count_ready(journal);
    if (!count)
        return;
    if (thinning->is_on)
        thin(thinning, events, count);
    for (size_t i = 0; i < count; i++)
        write_event(journal, &events[i]);
    journal->events.size -= count;
    memmove(events, events + count, journal->events.size * sizeof *events);
    if (!journal->events.size && journal->stacks.size > STRAY_STACK_LIMIT)
        map_deinit(&journal->stacks);
}

void journal_carry(struct journal *journal, struct capture_copy *copy)
{
    struct carrier carrier = {copy, .process = journal->blocks.process};
    blocks_carry(&journal->blocks, &carrier);
    map_for_each(entry, &journal->stacks) {
        entry->value = (uint64_t)carry_thread_id(&carrier, (thread_id)(entry->value >> 32)) << 32 |
                       copy_stack(copy, (stack_id)entry->value);
    }
    map_deinit(&carrier.threads);
}
