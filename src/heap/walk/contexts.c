#include "heap/walk/contexts.h"

#include "base/cleanup.h"
#include "heap/walk/references.h"

enum {
    WORD = sizeof(uint64_t),
    BRANCH_COUNT = 32,
};

static uint32_t label_of_variable(struct walk *walk, uint64_t variable)
{
    const struct heap_type *type = type_of(walk, variable);
    uint32_t name = type && type->shape == SHAPE_CONTEXT_VARIABLE
                        ? name_of_string(walk, walk_word(walk, variable + walk->object_head))
                        : 0;
    if (!name)
        return edge_label(EDGE_MEMBER, MEMBER_ANY);
    auto_free char *text = xasprintf("ContextVar %s", intern_get(&walk->graph->names, name).data);
    return edge_label(EDGE_INTERNAL, graph_name(walk->graph, text));
}

void read_context_pairs(struct walk *walk, uint64_t pairs, uint64_t count)
{
    if (!walk_afford(walk, count))
        return;
    for (uint64_t i = 0; i + 1 < count; i += 2) {
        uint64_t variable = walk_word(walk, pairs + i * WORD);
        refer(walk, variable, edge_label(EDGE_MEMBER, MEMBER_KEY));
        refer(walk, walk_word(walk, pairs + (i + 1) * WORD),
              variable ? label_of_variable(walk, variable) : edge_label(EDGE_NAMESPACE, 0));
    }
}

void read_context_branches(struct walk *walk, uint64_t node)
{
    for (uint64_t i = 0; i < BRANCH_COUNT; i++)
        refer(walk, walk_word(walk, node + walk->object_head + i * WORD),
              edge_label(EDGE_NAMESPACE, 0));
}
