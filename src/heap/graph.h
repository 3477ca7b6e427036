/*
 * The objects of a process and the references between them. The walk makes a graph, a snapshot is
 * one in a file, and every answer is worked out from one.
 *
 * Nodes are numbered from 0: first the objects, then the roots. A root is no object. It stands for
 * something that holds objects from outside the heap, such as a thread's frame.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"

/* How a reference is spelled. Snapshots store these numbers. */
enum edge_kind {
    EDGE_ATTRIBUTE, /* .NAME */
    EDGE_NAMESPACE, /* to the dict of attributes, or from a root to what it names: not spelled */
    EDGE_ITEM,      /* [NUMBER] */
    EDGE_VALUE,     /* [KEY]; the number is the key's node */
    EDGE_MEMBER,    /* an enum edge_member */
    EDGE_LOCAL,     /* .f_locals["NAME"] */
    EDGE_INTERNAL,  /* .<NAME>: certain, but with no name in Python */
    EDGE_GUESS,     /* .<?+NUMBER>: the word at that offset equals an object's address */
};

enum edge_member {
    MEMBER_ANY, /* [*] */
    MEMBER_KEY, /* .keys()[*] */
};

enum {
    EDGE_KIND_BITS = 3,
    NODE_LIMIT = (1 << (32 - EDGE_KIND_BITS)) - 1, /* so that a node's number fits in a label */
    EDGE_LIMIT = INT32_MAX,
    TYPE_LIMIT = (1 << 24) - 1,
    NO_NODE = NODE_LIMIT,
};

/* A label is a kind with a number, or with the id of one of the graph's `names`. */
static inline uint32_t edge_label(enum edge_kind kind, uint64_t number)
{
    return (uint32_t)MIN(number, NODE_LIMIT) << EDGE_KIND_BITS | kind;
}

static inline enum edge_kind label_kind(uint32_t label)
{
    return label & ((1 << EDGE_KIND_BITS) - 1);
}

static inline uint32_t label_number(uint32_t label)
{
    return label >> EDGE_KIND_BITS;
}

static inline bool label_has_name(uint32_t label)
{
    enum edge_kind kind = label_kind(label);
    return kind == EDGE_ATTRIBUTE || kind == EDGE_LOCAL || kind == EDGE_INTERNAL;
}

struct heap_edge {
    uint32_t target, label;
};

typedef VECTOR(struct heap_edge) heap_edges;

struct heap_node {
    uint32_t first_edge;
    uint32_t size;           /* see graph_size */
    uint32_t type : 24;      /* an id in `types`; 0 for a root */
    uint32_t is_tracked : 1; /* by the garbage collector */
};

/* An object belongs to the first kind of root that reaches it. Snapshots store these numbers. */
enum root_kind {
    ROOT_MODULE,  /* an entry of sys.modules */
    ROOT_THREAD,  /* a running frame, or a thread's state */
    ROOT_STATIC,  /* the interpreter, a library's variables, a class that only its instances hold */
    ROOT_C_CODE,  /* to objects of one type whose count is above the references that were found */
    ROOT_GARBAGE, /* the last root; it has no edges, and stands for what no other reaches */
    ROOT_KIND_COUNT,
};

struct heap_root {
    enum root_kind kind;
    uint32_t name;
};

/* Snapshots store these numbers. */
enum allocator_kind {
    ALLOCATOR_PYMALLOC,
    ALLOCATOR_MIMALLOC,
    ALLOCATOR_GLIBC,
    ALLOCATOR_COUNT,
};

static inline const char *allocator_name(enum allocator_kind kind)
{
    static const char *const names[ALLOCATOR_COUNT] = {"pymalloc", "mimalloc", "glibc malloc"};
    return names[kind];
}

struct allocator_usage {
    uint64_t arenas; /* or mimalloc's segments */
    uint64_t used_bytes;
    uint64_t free_bytes; /* used before, and kept by the allocator */
};

struct heap_facts {
    uint64_t pid;
    uint64_t time_ns;       /* by the wall clock; of a core, when it was written */
    uint64_t monotonic_ns;  /* by the clock of captures; 0 for a core */
    uint64_t held_ns;       /* 0 for a core */
    uint64_t copied_bytes;  /* the process's private memory */
    uint64_t missing_bytes; /* which a cut core lacks */
    uint64_t broken_count;  /* of references that led to no object */
    uint64_t is_collecting;
    uint64_t has_moved; /* a thread that was left asleep woke during the copy */
    struct allocator_usage allocators[ALLOCATOR_COUNT];
    char version[32];
};

/* A block that lies apart from its object, and counts in its size, such as a list's table. */
struct heap_buffer {
    uint32_t node;
    uint64_t address;
};

/* A zeroed graph is empty. */
struct heap_graph {
    struct heap_facts facts;
    VECTOR(struct heap_node) nodes;
    heap_edges edges;               /* those of node 0, then those of node 1, and so on */
    VECTOR(struct heap_root) roots; /* in the order of their kinds */
    struct intern_table types, names;
    struct map keys; /* node -> the id in `names` of its text as a key; only a few have one */
    struct map large_sizes;  /* node -> a size that `size` cannot hold */
    struct buffer addresses; /* of the objects, each as a zigzag difference from the last */
    uint64_t last_address;
    struct buffer buffers; /* each heap_buffer as its differences from the last, by node */
    struct heap_buffer last_buffer;
};

void graph_deinit(struct heap_graph *graph);

static inline uint32_t graph_object_count(const struct heap_graph *graph)
{
    return (uint32_t)(graph->nodes.size - graph->roots.size);
}

/* NULL for an object. */
static inline const struct heap_root *graph_root(const struct heap_graph *graph, uint32_t node)
{
    uint32_t first = graph_object_count(graph);
    return node < first ? NULL : &graph->roots.data[node - first];
}

/* The number that follows the node's last edge. */
static inline uint32_t graph_edges_end(const struct heap_graph *graph, uint32_t node)
{
    return node + 1 < graph->nodes.size ? graph->nodes.data[node + 1].first_edge
                                        : (uint32_t)graph->edges.size;
}

static inline uint64_t graph_size(const struct heap_graph *graph, uint32_t node)
{
    uint32_t size = graph->nodes.data[node].size;
    return size < UINT32_MAX ? size : map_get(&graph->large_sizes, node);
}

static inline uint32_t graph_name(struct heap_graph *graph, const char *name)
{
    return intern(&graph->names, str_from(name), NULL);
}

static inline const char *graph_type_name(const struct heap_graph *graph, uint32_t node)
{
    uint32_t type = graph->nodes.data[node].type;
    return type ? intern_get(&graph->types, type).data : "";
}

/* `edge` points at each of the node's edges in turn. */
#define graph_for_each_edge(edge, graph, node)                                                     \
    for (struct heap_edge *edge = (graph)->edges.data + (graph)->nodes.data[node].first_edge,      \
                          *edges_end_ = (graph)->edges.data + graph_edges_end(graph, node);        \
         (edge) < edges_end_; (edge)++)

/* `node.size` is ignored. All objects come before the first root. */
static inline void graph_add_object(struct heap_graph *graph, struct heap_node node,
                                    uint64_t address, uint64_t size)
{
    node.size = (uint32_t)MIN(size, UINT32_MAX);
    if (size >= UINT32_MAX)
        map_put(&graph->large_sizes, graph->nodes.size, size);
    vector_push(&graph->nodes, node);
    uint64_t delta = address - graph->last_address;
    if (delta < 0x40) /* most take one byte */
        buffer_put_u8(&graph->addresses, (uint8_t)(delta << 1));
    else
        buffer_put_zigzag(&graph->addresses, (int64_t)delta);
    graph->last_address = address;
}

/* Its node is not below that of the last one. */
static inline void graph_add_buffer(struct heap_graph *graph, struct heap_buffer added)
{
    buffer_put_varint(&graph->buffers, added.node - graph->last_buffer.node);
    buffer_put_zigzag(&graph->buffers, (int64_t)(added.address - graph->last_buffer.address));
    graph->last_buffer = added;
}

/* The edges that are added from now on are the root's. */
void graph_add_root(struct heap_graph *graph, enum root_kind kind, uint32_t name);

/* Gives the address of each object in turn. */
struct address_reader {
    struct cursor cursor;
    uint64_t address;
};

static inline struct address_reader graph_addresses(const struct heap_graph *graph)
{
    return (struct address_reader){cursor_make(graph->addresses.data, graph->addresses.size), 0};
}

static inline uint64_t address_next(struct address_reader *reader)
{
    return reader->address += (uint64_t)cursor_zigzag(&reader->cursor);
}

/* Gives each buffer in turn. */
struct buffer_reader {
    struct cursor cursor;
    struct heap_buffer current;
};

static inline struct buffer_reader graph_buffers(const struct heap_graph *graph)
{
    return (struct buffer_reader){.cursor = cursor_make(graph->buffers.data, graph->buffers.size)};
}

/* False after the last one. */
static inline bool buffer_next(struct buffer_reader *reader)
{
    if (!reader->cursor.left)
        return false;
    reader->current.node += (uint32_t)cursor_varint(&reader->cursor);
    reader->current.address += (uint64_t)cursor_zigzag(&reader->cursor);
    return true;
}

/* The memory that so large a graph takes, with what its analysis adds. */
uint64_t graph_memory_needed(uint64_t node_count, uint64_t edge_count);
