#include "heap/answers/origins.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "capture/memory.h"

enum {
    /* An object starts a little way into its block, after the heads that its type has. */
    HEAD_UNIT = 16,
    HEAD_LIMIT = 48,
};

/* NULL if the stack has no Python in it. */
static const struct capture_frame *innermost_line(const struct capture *capture, stack_id stack)
{
    for (; stack; stack = capture->stacks.data[stack].parent) {
        const struct capture_frame *frame =
            &capture->frames.data[capture->stacks.data[stack].frame];
        if (frame->kind == FRAME_PYTHON)
            return frame;
    }
    return NULL;
}

/* Fills `blocks` with the origin of each that was live when the heap was read, by its address. */
static bool find_live_blocks(const struct capture *capture, const struct heap_facts *facts,
                             struct map *blocks)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    bool has_any = false;
    for (struct capture_value value; capture_next_value(&events, &value);) {
        bool is_free = measure_is(capture, value.measure, MEASURE_FREED);
        if (capture->processes.data[capture->threads.data[value.thread].process].pid !=
                facts->pid ||
            !(is_free || measure_is(capture, value.measure, MEASURE_ALLOCATED) ||
              measure_is(capture, value.measure, MEASURE_CARRIED)))
            continue;
        has_any = true;
        if (facts->monotonic_ns && value.time_ns > facts->monotonic_ns)
            continue;
        free(map_get_pointer(blocks, value.object));
        map_remove(blocks, value.object);
        struct origin origin = {innermost_line(capture, value.stack), value.amount};
        if (!is_free && origin.frame)
            map_put_pointer(blocks, value.object, xmemdup(&origin, sizeof origin));
    }
    return has_any;
}

static void add_origin(struct map *lists, uint64_t key, struct origin added)
{
    origin_list *list = map_get_pointer(lists, key);
    if (!list)
        map_put_pointer(lists, key, list = xcalloc(1, sizeof *list));
    vector_for_each(origin, list) {
        if (origin->frame->file == added.frame->file && origin->frame->line == added.frame->line) {
            origin->bytes += added.bytes;
            return;
        }
    }
    vector_push(list, added);
}

struct matcher {
    const struct heap_graph *graph;
    const struct holders *holders;
    struct map *blocks; /* those that no node has taken yet */
    struct origins *origins;
};

static bool take_block(const struct matcher *matcher, uint32_t node, uint64_t address)
{
    auto_free struct origin *origin = map_get_pointer(matcher->blocks, address);
    if (!origin)
        return false;
    map_remove(matcher->blocks, address);
    add_origin(&matcher->origins->by_holder, holder_of(matcher->holders, node), *origin);
    add_origin(&matcher->origins->by_type, matcher->graph->nodes.data[node].type, *origin);
    return true;
}

/* Objects come by address, so a block is taken by its own object before the next could. */
static void match_objects(const struct matcher *matcher)
{
    struct address_reader addresses = graph_addresses(matcher->graph);
    for (uint32_t node = 0; node < graph_object_count(matcher->graph); node++) {
        uint64_t address = address_next(&addresses);
        for (uint64_t head = 0; head <= HEAD_LIMIT; head += HEAD_UNIT) {
            if (take_block(matcher, node, address - head))
                break;
        }
    }
}

/* A buffer has a head only under a debug allocator. */
static void match_buffers(const struct matcher *matcher, uint64_t head)
{
    for (struct buffer_reader buffers = graph_buffers(matcher->graph); buffer_next(&buffers);)
        take_block(matcher, buffers.current.node, buffers.current.address - head);
}

DEFINE_ORDER(compare_origins, struct origin,
             COMPARE(b->bytes, a->bytes) ?: COMPARE(a->frame, b->frame))

static void sort_lists(struct map *lists)
{
    map_for_each(entry, lists)
        vector_sort((origin_list *)entry->pointer, compare_origins);
}

struct error *origins_find(const struct capture *capture, const struct heap_graph *graph,
                           const struct holders *holders, struct origins *origins)
{
    origins->capture = capture;
    cleanup(map_deinit_and_free) struct map blocks = {0};
    if (!find_live_blocks(capture, &graph->facts, &blocks)) {
        return error_cure(
            error_new("%s has no allocations of process %" PRIu64, capture->path, graph->facts.pid),
            "record that very process with --memory");
    }
    struct matcher matcher = {graph, holders, &blocks, origins};
    /* The exact matches come first, so that no block is taken by a neighbour. */
    match_buffers(&matcher, 0);
    match_objects(&matcher);
    match_buffers(&matcher, HEAD_UNIT);
    sort_lists(&origins->by_holder);
    sort_lists(&origins->by_type);
    return NULL;
}

static void free_lists(struct map *lists)
{
    map_for_each(entry, lists)
        vector_deinit((origin_list *)entry->pointer);
    map_deinit_and_free(lists);
}

void origins_deinit(struct origins *origins)
{
    free_lists(&origins->by_holder);
    free_lists(&origins->by_type);
}
