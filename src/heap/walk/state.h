/* What the parts of a walk share. */
#pragma once

#include "cpython/heap_layout.h"
#include "heap/allocators/allocator.h"
#include "heap/copy/source.h"
#include "heap/walk/index.h"

struct walk {
    const struct heap_source *source;
    struct image *image;
    struct objects objects; /* with an allowance, for what is read rarely */
    struct python_layout python;
    struct object_layout layout;
    struct heap_layout heap;
    uint32_t object_head; /* sizeof(PyObject) */

    struct heap_graph *graph;
    struct claims claims;
    struct object_index index;
    struct map types; /* address -> struct heap_type */
    struct map names; /* the address of a str -> its id in the graph's names */
    struct map codes; /* address -> struct frame_plan */
    struct map scanned_blocks;

    object_list thread_tables; /* of each threading.local: a dict of each thread's dict */
    struct map thread_keys;    /* an object that a thread's state holds -> a name for that thread */

    /* Of each node: its reference count, less the references that were found. */
    VECTOR(int32_t) unexplained;

    /* The roots' guesses at objects whose counts the other references explain, in order. */
    VECTOR(uint32_t) doubted_edges;

    /* A corrupt heap may claim any length, so all work is bounded by the size of the image. */
    uint64_t reads_left, words_left, words_at_once;
    uint64_t edge_limit;
};

static inline uint64_t walk_word(struct walk *walk, uint64_t address)
{
    return image_word(walk->image, address);
}

/* Whether so many words may be read. If not, the reference that led to them counts as broken. */
static inline bool walk_afford(struct walk *walk, uint64_t words)
{
    if (words > MIN(walk->words_at_once, walk->words_left)) {
        walk->graph->facts.broken_count++;
        return false;
    }
    walk->words_left -= words;
    return true;
}
