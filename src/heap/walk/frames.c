#include "heap/walk/frames.h"

#include "base/cleanup.h"
#include "heap/walk/references.h"

enum {
    WORD = sizeof(uint64_t),
    SLOT_LIMIT = 1 << 16,
};

/* What the frames of one code object have in their slots: variables, and then the stack. */
struct frame_plan {
    uint64_t variable_count, slot_count;
    uint32_t names[];
};

uint64_t frame_code(struct walk *walk, uint64_t frame)
{
    uint64_t code =
        object_of_reference(&walk->objects, walk_word(walk, frame + walk->python.frame_code));
    const struct heap_type *type = type_of(walk, code);
    return type && type->shape == SHAPE_CODE ? code : 0;
}

static const struct frame_plan *plan_of(struct walk *walk, uint64_t code)
{
    struct frame_plan *plan = map_get_pointer(&walk->codes, code);
    if (plan)
        return plan;
    const struct object_layout *layout = &walk->layout;
    const uint32_t lists[] = {layout->code_local_names, layout->code_cell_names,
                              layout->code_free_names};
    cleanup(object_list_deinit) object_list names = {0};
    for (size_t i = 0; code && i < ARRAY_SIZE(lists) && lists[i]; i++)
        object_read_items(&walk->objects, walk_word(walk, code + lists[i]), SLOT_LIMIT, &names);
    uint32_t stack_size = code ? image_u32(walk->image, code + walk->heap.code_stack_size) : 0;
    plan = xmalloc(sizeof *plan + names.size * sizeof *plan->names);
    plan->variable_count = names.size;
    plan->slot_count = names.size + MIN(stack_size, SLOT_LIMIT);
    for (size_t i = 0; i < names.size; i++)
        plan->names[i] = name_of_string(walk, names.data[i]);
    map_put_pointer(&walk->codes, code, plan);
    return plan;
}

/* From 3.14 a slot may hold a reference that is not counted, which has its lowest bit set. */
static void refer_to_slot(struct walk *walk, uint64_t slot, enum edge_kind kind, uint32_t name)
{
    uint64_t reference = walk_word(walk, slot);
    uint32_t node = refer(walk, object_of_reference(&walk->objects, reference),
                          name ? edge_label(kind, name) : edge_label(EDGE_MEMBER, MEMBER_ANY));
    if (node != NO_NODE && reference & 1)
        walk->unexplained.data[node]++;
}

/* How many slots of a frame that is not running are in use. */
static uint64_t count_used_slots(struct walk *walk, uint64_t frame, const struct frame_plan *plan)
{
    uint64_t field = frame + walk->heap.frame_stack_top, minor = walk->python.minor;
    int64_t top =
        minor >= 10 && minor <= 13
            ? (int32_t)image_u32(walk->image, field)
            : (int64_t)(walk_word(walk, field) - frame - walk->layout.frame_locals) / WORD;
    if (minor == 10)
        top += (int64_t)plan->variable_count;
    if (top < 0 || (uint64_t)top > plan->slot_count)
        return plan->variable_count;
    return minor >= 11 ? (uint64_t)top : MAX((uint64_t)top, plan->variable_count);
}

void read_frame(struct walk *walk, uint64_t frame, bool is_running)
{
    const struct heap_layout *heap = &walk->heap;
    struct heap_graph *graph = walk->graph;
    const struct frame_plan *plan = plan_of(walk, frame_code(walk, frame));
    if (!walk_afford(walk, plan->slot_count))
        return;
    uint64_t slots = frame + walk->layout.frame_locals;
    uint64_t used = is_running ? plan->variable_count : count_used_slots(walk, frame, plan);
    for (uint64_t i = 0; i < used; i++) {
        if (i < plan->variable_count)
            refer_to_slot(walk, slots + i * WORD, EDGE_LOCAL, plan->names[i]);
        else
            refer_to_slot(walk, slots + i * WORD, EDGE_INTERNAL, graph_name(graph, "stack"));
    }
    for (uint64_t i = used; is_running && i < plan->slot_count; i++) {
        uint64_t word = object_of_reference(&walk->objects, walk_word(walk, slots + i * WORD));
        add_edge(walk, node_at(walk, word, false),
                 edge_label(EDGE_GUESS, walk->layout.frame_locals + i * WORD));
    }
    refer_to_slot(walk, frame + walk->python.frame_code, EDGE_INTERNAL, graph_name(graph, "code"));
    refer_to_slot(walk, frame + heap->frame_namespace, EDGE_INTERNAL, graph_name(graph, "locals"));
    if (walk->python.minor < 11)
        return;
    refer_to_slot(walk, frame + heap->frame_function, EDGE_INTERNAL, graph_name(graph, "function"));
    refer_to_slot(walk, frame + heap->frame_object, EDGE_INTERNAL, graph_name(graph, "frame"));
}

static uint64_t frame_size(struct walk *walk, uint64_t frame)
{
    return walk->layout.frame_locals + plan_of(walk, frame_code(walk, frame))->slot_count * WORD;
}

uint64_t read_frame_object(struct walk *walk, uint64_t object)
{
    const struct python_layout *python = &walk->python;
    if (python->minor < 11) {
        uint8_t state = image_u8(walk->image, object + python->frame_state);
        read_frame(walk, object, state == python->frame_state_executing);
        return frame_size(walk, object);
    }
    /* Until its function returns, the frame belongs to the thread or the generator. */
    uint64_t frame = walk_word(walk, object + walk->heap.frame_object_frame);
    if (frame == object + walk->heap.frame_object_data)
        read_frame(walk, frame, false);
    return walk->heap.frame_object_data + frame_size(walk, frame);
}

uint64_t read_generator(struct walk *walk, uint64_t generator, uint64_t basic_size)
{
    const struct heap_layout *heap = &walk->heap;
    if (walk->python.minor < 11)
        return basic_size;
    /* A running one is read with its thread, and the states after that one have no frame. */
    uint64_t frame = generator + heap->generator_frame;
    if ((int8_t)image_u8(walk->image, generator + heap->generator_state) <
        (int8_t)heap->generator_executing)
        read_frame(walk, frame, false);
    return heap->generator_frame + frame_size(walk, frame);
}
