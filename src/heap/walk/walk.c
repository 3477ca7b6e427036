#include "heap/walk/walk.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text/text.h"
#include "cpython/layout.h"
#include "heap/budget.h"
#include "heap/walk/attributes.h"
#include "heap/walk/census.h"
#include "heap/walk/guesses.h"
#include "heap/walk/header.h"
#include "heap/walk/objects.h"
#include "heap/walk/roots.h"

enum {
    /* The work that is allowed, for each word of the image. A sound heap needs about 1. */
    WORDS_AT_ONCE = 4,
    WORDS_IN_ALL = 16,
    SPARE_WORDS = 1 << 14,

    KEY_LIMIT = 200,
    SHORT_KEY_LIMIT = 12, /* a longer key keeps only its start */
    SHORT_KEY_START = 4,
    KEY_SHARE = 8, /* a key is kept if it leads to this part of its dict's weight */
    KEY_LEAST_WEIGHT = (4 << 10) / WEIGHT_UNIT,
};

static void walk_deinit(struct walk *walk)
{
    vector_deinit(&walk->claims.variables);
    vector_deinit(&walk->claims.arenas);
    map_deinit(&walk->claims.mapped_blocks);
    index_deinit(&walk->index);
    types_deinit(walk);
    map_deinit(&walk->names);
    map_deinit_and_free(&walk->codes);
    map_deinit(&walk->scanned_blocks);
    vector_deinit(&walk->thread_tables);
    map_deinit(&walk->thread_keys);
    vector_deinit(&walk->unexplained);
    vector_deinit(&walk->doubted_edges);
}

static struct error *check_size(const struct walk *walk)
{
    uint64_t nodes = index_count(&walk->index), edges = walk->graph->edges.size;
    if (nodes >= NODE_LIMIT / 2 || edges >= EDGE_LIMIT / 2) {
        return error_cure(error_new("the heap has more than %d objects or %d references",
                                    NODE_LIMIT / 2, EDGE_LIMIT / 2),
                          "read it earlier, before it has grown so far");
    }
    return budget_check(walk->source->budget, walk->image->packed_bytes +
                                                  walk->graph->buffers.size +
                                                  graph_memory_needed(nodes, edges));
}

static struct error *read_objects(struct walk *walk)
{
    vector_reserve(&walk->graph->nodes, index_count(&walk->index) + SPARE_WORDS);
    vector_for_each(region, &walk->index.sorted) {
        for (size_t i = 0; i < INDEX_REGION_WORDS; i++) {
            for (uint64_t bits = (*region)->bits[i]; bits; bits &= bits - 1)
                read_object(walk, region_address(*region, i, bits));
        }
        TRY(check_size(walk));
    }
    for (size_t i = 0; i < walk->index.late.size; i++) {
        read_object(walk, walk->index.late.data[i]);
        TRY(check_size(walk));
    }
    return NULL;
}

static void keep_key(struct walk *walk, uint32_t node, bool is_full)
{
    uint64_t key = index_address(&walk->index, node), number;
    uint64_t limit = is_full ? KEY_LIMIT : SHORT_KEY_LIMIT;
    uint64_t start = is_full ? KEY_LIMIT : SHORT_KEY_START;
    cleanup(buffer_deinit) struct buffer text = {0};
    if (object_kind(&walk->objects, key) == OBJECT_STR) {
        bool is_long = object_length(&walk->objects, key) > limit;
        text_put(&text, "\"");
        object_read_str(&walk->objects, key, is_long ? start : limit, &text);
        text_put(&text, is_long ? "...\"" : "\"");
    } else if (object_read_unsigned(&walk->objects, key, &number)) {
        text_put_decimal(&text, number);
        if (text.size > limit) {
            text.size = start;
            text_put(&text, "...");
        }
    } else {
        buffer_printf(&text, "<%s>", graph_type_name(walk->graph, node));
    }
    map_put(&walk->graph->keys, node, intern(&walk->graph->names, buffer_str(&text), NULL));
}

static void keep_keys(struct walk *walk, const struct heap_paths *paths, bool is_full)
{
    const struct heap_graph *graph = walk->graph;
    for (uint32_t node = 0; node < graph_object_count(graph); node++) {
        if (paths->weights[node] < KEY_LEAST_WEIGHT)
            continue;
        uint32_t least = MAX(paths->weights[node] / KEY_SHARE, KEY_LEAST_WEIGHT);
        graph_for_each_edge(edge, graph, node)
        {
            if (label_kind(edge->label) == EDGE_VALUE && paths->weights[edge->target] >= least &&
                paths->parents[edge->target] == node)
                keep_key(walk, label_number(edge->label), is_full);
        }
    }
}

struct error *heap_walk(const struct heap_source *source, bool full_keys, struct heap_graph *graph,
                        struct heap_paths *paths)
{
    uint64_t words = source->image->added_bytes / sizeof words + SPARE_WORDS;
    cleanup(walk_deinit) struct walk walk = {
        .source = source,
        .image = source->image,
        .python = *source->objects.python,
        .layout = *source->objects.layout,
        .heap = *python_heap_layout(source->objects.python),
        .object_head = source->objects.layout->size,
        .graph = graph,
        .reads_left = words,
        .words_left = WORDS_IN_ALL * words,
        .words_at_once = WORDS_AT_ONCE * words,
        .edge_limit = MIN(source->budget / sizeof(struct heap_edge), EDGE_LIMIT / 2),
    };
    walk.objects = objects_allowing(&source->objects, &walk.reads_left);
    census_take(&walk);
    TRY(check_size(&walk));
    walk.unexplained.size = index_count(&walk.index);
    walk.unexplained.capacity = walk.unexplained.size + SPARE_WORDS;
    walk.unexplained.data = xcalloc(walk.unexplained.capacity, sizeof *walk.unexplained.data);

    cleanup(early_roots_deinit) struct early_roots early = {0};
    roots_read(&walk, &early);
    vector_reserve(&graph->edges, 2 * index_count(&walk.index));
    TRY(read_objects(&walk));
    if (!graph->nodes.size) {
        return error_cure(error_new("no Python object could be read"),
                          graph->facts.missing_bytes
                              ? "the core is cut short: make it anew with more room"
                              : "the interpreter has not started, or has finished");
    }
    roots_append(&walk, &early);
    guesses_drop_refuted(&walk);
    roots_append_unexplained(&walk);
    vector_deinit(&walk.unexplained);
    name_attributes(&walk);
    paths_find(graph, paths);
    guesses_drop_doubted(&walk, paths);
    keep_keys(&walk, paths, full_keys);
    return NULL;
}
