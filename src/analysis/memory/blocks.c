#include "analysis/memory/blocks.h"

#include "abi/search.h"
#include "base/cleanup.h"
#include "capture/memory.h"

enum role {
    ROLE_NONE,
    ROLE_ALLOCATED,
    ROLE_FREED,
    ROLE_CARRIED,
    ROLE_EXITED,
    ROLE_COUNT,
};

struct open_block {
    struct block block; /* its measure is 0 in a vacant place */
    uint64_t seen_ns;   /* when it was last known to be live */
};

struct process_blocks {
    struct map places; /* address -> its place in `open`, plus 1 */
    /* When merged captures of it began, in order. Each lists all that was live then. */
    VECTOR(uint64_t) starts;
    uint64_t last_free_ns;
    uint64_t exited_ns; /* or 0 */
};

bool capture_has_measure(const struct capture *capture, const char *name)
{
    for (measure_id id = 1; id < capture->measures.size; id++) {
        if (measure_is(capture, id, name))
            return true;
    }
    return false;
}

bool capture_has_blocks(const struct capture *capture)
{
    return capture_has_measure(capture, MEASURE_ALLOCATED) ||
           capture_has_measure(capture, MEASURE_CARRIED);
}

bool capture_has_memory_stacks(const struct capture *capture)
{
    return capture_has_blocks(capture) || capture_has_measure(capture, MEASURE_RESIDENT);
}

double value_variance(const struct capture *capture, const struct capture_value *value)
{
    if (!capture->measures.data[value->measure].period || !value->size ||
        value->size > value->amount)
        return 0;
    return (double)value->amount * (double)(value->amount - value->size);
}

static struct process_blocks *owner_of(const struct block_pass *pass,
                                       const struct capture_value *value)
{
    return &pass->by_owner[pass->events.capture->threads.data[value->thread].process];
}

DEFINE_ORDER(compare_times, uint64_t, COMPARE(*a, *b))

/* What is carried at the instant of a free is only the rest of a mapping that was cut. */
static void find_starts(struct block_pass *pass, const struct capture *capture)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_value value; capture_next_value(&events, &value);) {
        struct process_blocks *owner = owner_of(pass, &value);
        if (pass->roles[value.measure] == ROLE_FREED)
            owner->last_free_ns = value.time_ns;
        if (pass->roles[value.measure] == ROLE_CARRIED && value.time_ns != owner->last_free_ns &&
            value.time_ns > capture->session.start_ns &&
            (!owner->starts.size || *vector_last(&owner->starts) != value.time_ns))
            vector_push(&owner->starts, value.time_ns);
    }
    for (process_id id = 1; id < capture->processes.size; id++)
        vector_sort(&pass->by_owner[id].starts, compare_times);
}

void block_pass_init(struct block_pass *pass, const struct capture *capture)
{
    static const char *const names[ROLE_COUNT] = {NULL, MEASURE_ALLOCATED, MEASURE_FREED,
                                                  MEASURE_CARRIED, MEASURE_EXITED};
    *pass = (struct block_pass){
        .events.capture = capture,
        .roles = xcalloc(capture->measures.size, 1),
        .by_owner = xcalloc(capture->processes.size, sizeof *pass->by_owner),
        .is_read = true,
    };
    for (measure_id id = 1; id < capture->measures.size; id++) {
        for (int role = ROLE_ALLOCATED; role < ROLE_COUNT; role++) {
            if (measure_is(capture, id, names[role]))
                pass->roles[id] = (uint8_t)role;
        }
        pass->is_read &= !pass->roles[id];
    }
    if (capture_has_measure(capture, MEASURE_CARRIED))
        find_starts(pass, capture);
}

void block_pass_deinit(struct block_pass *pass)
{
    for (size_t id = 0; pass->by_owner && id < pass->events.capture->processes.size; id++) {
        map_deinit(&pass->by_owner[id].places);
        vector_deinit(&pass->by_owner[id].starts);
    }
    free(pass->by_owner);
    free(pass->roles);
    vector_deinit(&pass->open);
    vector_deinit(&pass->vacant);
    capture_events_deinit(&pass->events);
    *pass = (struct block_pass){0};
}

/* A block that a later capture does not carry was freed in one that is missing. */
static uint64_t next_start(const struct process_blocks *owner, uint64_t after_ns)
{
    const uint64_t *starts = owner->starts.data;
    size_t next = partition_point(i, owner->starts.size, starts[i] <= after_ns);
    return next < owner->starts.size ? starts[next] : BLOCK_NEVER;
}

static struct block close_block(struct block_pass *pass, size_t place, uint64_t freed_ns)
{
    struct block block = pass->open.data[place].block;
    struct process_blocks *owner = owner_of(pass, &block.value);
    map_remove(&owner->places, block.value.object);
    pass->open.data[place].block.value.measure = 0;
    vector_push(&pass->vacant, place);
    block.freed_ns = MAX(freed_ns, block.value.time_ns);
    block.gone_ns = owner->exited_ns ? MIN(block.freed_ns, owner->exited_ns) : block.freed_ns;
    block.gone_ns = MAX(block.gone_ns, block.value.time_ns);
    return block;
}

static void open_block(struct block_pass *pass, const struct capture_value *value, bool is_carried)
{
    if (!pass->vacant.size) {
        vector_push(&pass->vacant, pass->open.size);
        vector_push(&pass->open, (struct open_block){0});
    }
    size_t place = pass->vacant.data[--pass->vacant.size];
    pass->open.data[place] =
        (struct open_block){{*value, .is_carried = is_carried}, value->time_ns};
    map_put(&owner_of(pass, value)->places, value->object, place + 1);
}

/* Returns whether the value has ended a block. */
static bool take_value(struct block_pass *pass, const struct capture_value *value,
                       struct block *ended)
{
    enum role role = pass->roles[value->measure];
    struct process_blocks *owner = owner_of(pass, value);
    if (role == ROLE_EXITED)
        owner->exited_ns = value->time_ns;
    if (role == ROLE_NONE || role == ROLE_EXITED)
        return false;
    size_t number = map_get(&owner->places, value->object);
    if (number) {
        struct open_block *known = &pass->open.data[number - 1];
        uint64_t limit_ns = next_start(owner, known->seen_ns);
        if (role == ROLE_CARRIED && limit_ns == value->time_ns &&
            known->block.value.size == value->size) {
            known->seen_ns = value->time_ns;
            return false;
        }
        /* If its address is used again, it has been freed, whether or not that was recorded. */
        if (role == ROLE_FREED)
            limit_ns = value->time_ns;
        else if (value->time_ns >= known->seen_ns)
            limit_ns = MIN(limit_ns, value->time_ns);
        *ended = close_block(pass, number - 1, limit_ns);
    }
    if (role != ROLE_FREED)
        open_block(pass, value, role == ROLE_CARRIED);
    return number;
}

bool block_pass_next(struct block_pass *pass, struct block *block)
{
    for (struct capture_value value; !pass->is_read && capture_next_value(&pass->events, &value);) {
        if (take_value(pass, &value, block))
            return true;
    }
    pass->is_read = true;
    while (pass->next_left < pass->open.size) {
        const struct open_block *left = &pass->open.data[pass->next_left++];
        if (left->block.value.measure) {
            *block = close_block(pass, pass->next_left - 1,
                                 next_start(owner_of(pass, &left->block.value), left->seen_ns));
            return true;
        }
    }
    return false;
}
