/* Adds edges and buffers to the node that is being read. */
#pragma once

#include "heap/walk/header.h"

/* Whether it is among the variables of the program or a library. */
bool is_static_data(const struct walk *walk, uint64_t address);

/* The node of an object that no allocator has listed, which is added; or NO_NODE. */
uint32_t discover(struct walk *walk, uint64_t address, bool is_certain);

static inline uint32_t node_at(struct walk *walk, uint64_t address, bool is_certain)
{
    if (address < PAGE_BYTES)
        return NO_NODE;
    uint32_t node = index_find(&walk->index, address);
    return node != NO_NODE ? node : discover(walk, address, is_certain);
}

static inline void add_edge(struct walk *walk, uint32_t node, uint32_t label)
{
    if (node == NO_NODE || walk->graph->edges.size >= walk->edge_limit)
        return;
    vector_push(&walk->graph->edges, (struct heap_edge){node, label});
    if (label_kind(label) != EDGE_GUESS && walk->unexplained.data[node] > -COUNT_IMMORTAL)
        walk->unexplained.data[node]--;
}

/* For a word that is known to be a reference, or NULL. Returns its node, or NO_NODE. */
static inline uint32_t refer(struct walk *walk, uint64_t object, uint32_t label)
{
    uint32_t node = node_at(walk, object, true);
    add_edge(walk, node, label);
    return node;
}

/* For a block that the object has allocated apart from itself, or NULL. */
static inline void own_buffer(struct walk *walk, uint64_t address)
{
    if (address && walk->graph->buffers.size < walk->source->budget)
        graph_add_buffer(walk->graph,
                         (struct heap_buffer){(uint32_t)walk->graph->nodes.size, address});
}

/* For `count` references in a row, which are labelled as items from `first_index` on. */
void refer_to_items(struct walk *walk, uint64_t items, uint64_t count, uint64_t first_index);

/* For a word that may be anything. If it points to a block of memory, that is scanned. */
void guess(struct walk *walk, uint64_t word, uint64_t offset);

/* The same for each word of a range. Offsets count from `base`. */
void guess_range(struct walk *walk, uint64_t base, struct image_range range);

/* For a module's word that may point to its state, which is its own whatever else points there. */
void scan_module_state(struct walk *walk, uint64_t word, uint64_t offset);
