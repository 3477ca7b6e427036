#include "heap/walk/roots.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "cpython/dict.h"
#include "cpython/variables.h"
#include "heap/walk/exit_callbacks.h"
#include "heap/walk/frames.h"
#include "heap/walk/references.h"

enum {
    INTERPRETER_LIMIT = 1024,
    MODULE_LIMIT = 1 << 20,
    THREAD_LOCAL_LIMIT = 1 << 16,
    FIRST_ENTRY_OWNER = 3, /* a frame with such an owner only marks a call from C */
};

struct root_reader {
    struct walk *walk;
    struct early_roots *early;
    struct map threads; /* pthread_t -> threading.Thread */
    struct map seen;    /* thread states and frames, as a corrupt list may be a ring */
};

void early_roots_deinit(struct early_roots *early)
{
    vector_deinit(&early->roots);
    vector_deinit(&early->edges);
}

static void begin_root(struct root_reader *reader, enum root_kind kind, uint32_t name)
{
    struct early_root root = {{kind, name}, reader->walk->graph->edges.size};
    vector_push(&reader->early->roots, root);
}

/* Takes over `text`. */
static uint32_t take_name(struct walk *walk, char *text)
{
    uint32_t name = graph_name(walk->graph, text);
    free(text);
    return name;
}

static bool is_new(struct root_reader *reader, uint64_t address)
{
    if (!address || !image_has(reader->walk->image, address) || map_get(&reader->seen, address))
        return false;
    map_put(&reader->seen, address, true);
    return true;
}

/* A root's own reference is not one that the object has counted. */
static void name_object(struct walk *walk, uint64_t object)
{
    uint32_t node = refer(walk, object, edge_label(EDGE_NAMESPACE, 0));
    if (node != NO_NODE)
        walk->unexplained.data[node]++;
}

/* A module comes before those that import from it, and so gets to name what they share. */
static void read_modules(struct root_reader *reader, uint64_t interpreter)
{
    struct walk *walk = reader->walk;
    cleanup(object_list_deinit) object_list pairs = {0};
    dict_read_items(&walk->objects, walk_word(walk, interpreter + walk->layout.interpreter_modules),
                    MODULE_LIMIT, &pairs);
    uint32_t main_name = graph_name(walk->graph, "__main__");
    for (int wants_main = 0; wants_main <= 1; wants_main++) {
        for (size_t i = 0; i < pairs.size; i += 2) {
            uint32_t name = name_of_string(walk, pairs.data[i]);
            if (!name || (name == main_name) != wants_main)
                continue;
            begin_root(reader, ROOT_MODULE, name);
            name_object(walk, pairs.data[i + 1]);
        }
    }
}

static void read_frames(struct root_reader *reader, uint64_t state, const char *thread)
{
    struct walk *walk = reader->walk;
    const struct python_layout *python = &walk->python;
    uint64_t frame = python->thread_frame
                         ? walk_word(walk, state + python->thread_frame)
                         : walk_word(walk, walk_word(walk, state + python->thread_cframe) +
                                               python->cframe_frame);
    cleanup(object_list_deinit) object_list frames = {0};
    for (; is_new(reader, frame); frame = walk_word(walk, frame + python->frame_previous)) {
        if (python->minor < 12 ||
            image_u8(walk->image, frame + python->frame_owner) < FIRST_ENTRY_OWNER)
            vector_push(&frames, frame);
    }
    /* The outermost comes first, as a caller keeps what it passes on. */
    while (frames.size) {
        frame = frames.data[--frames.size];
        uint64_t code = frame_code(walk, frame);
        uint32_t function =
            code ? name_of_string(walk, walk_word(walk, code + python->code_name)) : 0;
        if (!function)
            continue;
        begin_root(
            reader, ROOT_THREAD,
            take_name(walk, xasprintf("<frame %s in thread %s>",
                                      intern_get(&walk->graph->names, function).data, thread)));
        if (python->minor >= 11)
            read_frame(walk, frame, true);
        else
            refer(walk, frame, edge_label(EDGE_NAMESPACE, 0));
    }
}

/* Notes what the state holds, directly or in its dict, as one of those is its key in a local. */
static void read_thread_state(struct walk *walk, uint64_t state, const char *thread)
{
    uint32_t name = take_name(walk, xasprintf("in thread %s", thread));
    for (uint64_t offset = 0; offset < walk->heap.thread_size; offset += sizeof offset) {
        uint64_t word = walk_word(walk, state + offset);
        const struct heap_type *type =
            node_at(walk, word, false) == NO_NODE ? NULL : type_of(walk, word);
        if (type && type->shape == SHAPE_CONTEXT)
            refer(walk, word, edge_label(EDGE_INTERNAL, graph_name(walk->graph, "context")));
        else
            guess(walk, word, offset);
        if (!type)
            continue;
        map_put(&walk->thread_keys, word, name);
        cleanup(object_list_deinit) object_list pairs = {0};
        if (type->shape == SHAPE_DICT)
            dict_read_items(&walk->objects, word, THREAD_LOCAL_LIMIT, &pairs);
        for (size_t i = 1; i < pairs.size; i += 2)
            map_put(&walk->thread_keys, pairs.data[i], name);
    }
}

static void read_threads(struct root_reader *reader, uint64_t interpreter)
{
    struct walk *walk = reader->walk;
    const struct python_layout *python = &walk->python;
    for (uint64_t state = walk_word(walk, interpreter + python->interpreter_threads);
         is_new(reader, state); state = walk_word(walk, state + python->thread_next)) {
        uint64_t ident = walk_word(walk, state + python->thread_pthread);
        cleanup(buffer_deinit) struct buffer name = {0};
        thread_object_read_name(&walk->objects, map_get(&reader->threads, ident), &name);
        if (!name.size)
            buffer_printf(&name, "0x%" PRIx64, ident);
        read_frames(reader, state, buffer_str(&name).data);
        begin_root(reader, ROOT_THREAD,
                   take_name(walk, xasprintf("<state of thread %s>", buffer_str(&name).data)));
        read_thread_state(walk, state, buffer_str(&name).data);
    }
}

static void read_interpreter(struct root_reader *reader, uint64_t interpreter)
{
    struct walk *walk = reader->walk;
    const struct python_layout *python = &walk->python;
    uint64_t collector = python->runtime_gc ? walk->objects.runtime + python->runtime_gc
                                            : interpreter + python->interpreter_gc;
    walk->graph->facts.is_collecting |=
        image_u32(walk->image, collector + python->gc_collecting) != 0;
    begin_root(reader, ROOT_STATIC, graph_name(walk->graph, "<atexit callbacks>"));
    read_exit_callbacks(walk, interpreter);
    begin_root(reader, ROOT_STATIC, graph_name(walk->graph, "<interpreter>"));
    guess_range(walk, interpreter,
                (struct image_range){interpreter, interpreter + walk->heap.interpreter_size});
}

/* These states point to each other, and each is a root of its own, not a block of another's. */
static void reserve_states(struct walk *walk, uint64_t interpreter)
{
    map_put(&walk->scanned_blocks, interpreter, true);
    for (uint64_t state = walk_word(walk, interpreter + walk->python.interpreter_threads);
         image_has(walk->image, state) && !map_get(&walk->scanned_blocks, state);
         state = walk_word(walk, state + walk->python.thread_next))
        map_put(&walk->scanned_blocks, state, true);
}

void roots_read(struct walk *walk, struct early_roots *early)
{
    struct root_reader reader = {.walk = walk, .early = early};
    cleanup(object_list_deinit) object_list tables = {0};
    find_thread_tables(&walk->objects, &tables);
    read_thread_tables(&walk->objects, &tables, &reader.threads);
    cleanup(object_list_deinit) object_list interpreters = {0};
    for (uint64_t each = walk_word(walk, walk->objects.runtime + walk->python.runtime_interpreters);
         interpreters.size < INTERPRETER_LIMIT && is_new(&reader, each);
         each = walk_word(walk, each + walk->python.interpreter_next))
        vector_push(&interpreters, each);

    vector_for_each(interpreter, &interpreters)
        reserve_states(walk, *interpreter);
    vector_for_each(interpreter, &interpreters)
        read_modules(&reader, *interpreter);
    vector_for_each(interpreter, &interpreters)
        read_threads(&reader, *interpreter);
    vector_for_each(interpreter, &interpreters)
        read_interpreter(&reader, *interpreter);
    vector_for_each(data, &walk->source->statics) {
        begin_root(&reader, ROOT_STATIC,
                   take_name(walk, xasprintf("<variables of %s>", data->name)));
        guess_range(walk, data->range.start, data->range);
    }
    map_deinit(&reader.threads);
    map_deinit(&reader.seen);
    early->edges = walk->graph->edges;
    walk->graph->edges = (heap_edges){0};
}

void roots_append(struct walk *walk, const struct early_roots *early)
{
    struct heap_graph *graph = walk->graph;
    vector_for_each(each, &early->roots) {
        size_t end = each == vector_last(&early->roots) ? early->edges.size : each[1].first_edge;
        graph_add_root(graph, each->root.kind, each->root.name);
        for (size_t i = each->first_edge; i < end; i++)
            vector_push(&graph->edges, early->edges.data[i]);
    }
    /* An edge from each instance to its class would nearly double the graph. */
    map_for_each(entry, &walk->types) {
        const struct heap_type *type = entry->pointer;
        uint32_t node = index_find(&walk->index, type->address);
        if (node == NO_NODE || !type->instance_count || !(type->flags & TYPE_IS_HEAP))
            continue;
        const char *name = intern_get(&graph->types, type->id).data;
        graph_add_root(graph, ROOT_STATIC, take_name(walk, xasprintf("<class %s>", name)));
        vector_push(&graph->edges, (struct heap_edge){node, edge_label(EDGE_NAMESPACE, 0)});
        walk->unexplained.data[node] -= (int32_t)type->instance_count;
    }
}

static bool is_permanent(struct walk *walk, uint32_t node)
{
    return walk->unexplained.data[node] > COUNT_IMMORTAL / 2 ||
           (node >= walk->index.sealed_count &&
            is_static_data(walk, index_address(&walk->index, node)));
}

DEFINE_ORDER(compare_numbers, uint64_t, COMPARE(*a, *b))

void roots_append_unexplained(struct walk *walk)
{
    struct heap_graph *graph = walk->graph;
    const uint32_t label = edge_label(EDGE_NAMESPACE, 0);
    cleanup(object_list_deinit) object_list held = {0}; /* each is a type's id, and then a node */
    graph_add_root(graph, ROOT_STATIC, graph_name(graph, "<immortal objects>"));
    for (uint32_t node = 0; node < walk->unexplained.size; node++) {
        if (is_permanent(walk, node))
            vector_push(&graph->edges, (struct heap_edge){node, label});
        else if (walk->unexplained.data[node] > 0)
            vector_push(&held, (uint64_t)graph->nodes.data[node].type << 32 | node);
    }
    vector_sort(&held, compare_numbers);
    vector_for_each(each, &held) {
        uint32_t node = (uint32_t)*each;
        if (each == held.data || each[-1] >> 32 != *each >> 32) {
            char *name = xasprintf("<%s held only by C code>", graph_type_name(graph, node));
            graph_add_root(graph, ROOT_C_CODE, take_name(walk, name));
        }
        vector_push(&graph->edges, (struct heap_edge){node, label});
    }
    graph_add_root(graph, ROOT_GARBAGE, graph_name(graph, "<garbage that awaits the collector>"));
}
