#include "heap/snapshot.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "capture/chunk.h"
#include "heap/budget.h"

static const char magic[8] = "WEFTHP1\n";

enum {
    CHUNK_BYTES = 1 << 20,
    /* All the facts before the version are numbers. */
    FACT_COUNT = offsetof(struct heap_facts, version) / sizeof(uint64_t),
};

enum tag {
    TAG_FACTS,
    TAG_TYPE,
    TAG_NAME,
    TAG_OBJECT,
    TAG_ROOT,
    TAG_EDGE,
    TAG_KEY,
    TAG_BUFFER,
    TAG_END,
};

static bool is_snapshot(int fd)
{
    char start[sizeof magic];
    return file_read_at(fd, 0, start, sizeof start) && memcmp(start, magic, sizeof magic) == 0;
}

struct error *snapshot_open_output(const char *path, struct output_file *file)
{
    struct stat status;
    auto_close int fd = file_open_regular(path);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size && !is_snapshot(fd)) {
        return error_cure(error_new("%s exists, and is not a heap snapshot", path),
                          "remove it, or choose another name");
    }
    return output_file_open(path, S_IRUSR | S_IWUSR, file);
}

struct saver {
    int fd, errnum;
    ZSTD_CCtx *zstd;
    struct buffer records, chunk;
};

static void flush(struct saver *saver)
{
    chunk_pack(saver->zstd, CHUNK_DEFINITIONS, &saver->records, &saver->chunk);
    if (!saver->errnum && !file_write_all(saver->fd, saver->chunk.data, saver->chunk.size))
        saver->errnum = errno;
    saver->records.size = saver->chunk.size = 0;
}

static struct buffer *begin(struct saver *saver, enum tag kind)
{
    if (saver->records.size >= CHUNK_BYTES)
        flush(saver);
    buffer_put_u8(&saver->records, kind);
    return &saver->records;
}

static void put_pair(struct saver *saver, enum tag kind, uint64_t first, uint64_t second)
{
    struct buffer *out = begin(saver, kind);
    buffer_put_varint(out, first);
    buffer_put_varint(out, second);
}

static void put_nodes(struct saver *saver, const struct heap_graph *graph)
{
    struct address_reader addresses = graph_addresses(graph);
    for (uint32_t node = 0; node < graph->nodes.size; node++) {
        const struct heap_root *root = graph_root(graph, node);
        const struct heap_node *object = &graph->nodes.data[node];
        if (root) {
            put_pair(saver, TAG_ROOT, root->kind, root->name);
        } else {
            uint64_t last = addresses.address;
            put_pair(saver, TAG_OBJECT, (uint64_t)object->type << 1 | object->is_tracked,
                     graph_size(graph, node));
            buffer_put_zigzag(&saver->records, (int64_t)(address_next(&addresses) - last));
        }
        graph_for_each_edge(edge, graph, node)
        {
            buffer_put_zigzag(begin(saver, TAG_EDGE), (int64_t)edge->target - node);
            buffer_put_varint(&saver->records, edge->label);
        }
    }
}

static void put_buffers(struct saver *saver, const struct heap_graph *graph)
{
    struct buffer_reader buffers = graph_buffers(graph);
    for (struct heap_buffer last = {0}; buffer_next(&buffers); last = buffers.current) {
        buffer_put_varint(begin(saver, TAG_BUFFER), buffers.current.node - last.node);
        buffer_put_zigzag(&saver->records, (int64_t)(buffers.current.address - last.address));
    }
}

int snapshot_write(const struct heap_graph *graph, int fd)
{
    struct saver saver = {.fd = fd, .zstd = ZSTD_createCCtx()};
    buffer_put(&saver.chunk, magic, sizeof magic);
    uint64_t numbers[FACT_COUNT];
    memcpy(numbers, &graph->facts, sizeof numbers);
    buffer_put_sized(begin(&saver, TAG_FACTS), str_from(graph->facts.version));
    for (size_t i = 0; i < FACT_COUNT; i++)
        buffer_put_varint(&saver.records, numbers[i]);
    vector_for_each(type, &graph->types.items)
        buffer_put_sized(begin(&saver, TAG_TYPE), *type);
    vector_for_each(name, &graph->names.items)
        buffer_put_sized(begin(&saver, TAG_NAME), *name);
    put_nodes(&saver, graph);
    map_for_each(key, &graph->keys)
        put_pair(&saver, TAG_KEY, key->key, key->value);
    put_buffers(&saver, graph);
    begin(&saver, TAG_END);
    flush(&saver);
    ZSTD_freeCCtx(saver.zstd);
    buffer_deinit(&saver.records);
    buffer_deinit(&saver.chunk);
    return saver.errnum ? saver.errnum : file_check_writes(fd) ? 0 : errno;
}

static void take_facts(struct cursor *in, struct heap_facts *facts)
{
    struct str version = cursor_sized(in);
    snprintf(facts->version, sizeof facts->version, "%.*s", (int)version.size, version.data);
    uint64_t numbers[FACT_COUNT];
    for (size_t i = 0; i < FACT_COUNT; i++)
        numbers[i] = cursor_varint(in);
    memcpy(facts, numbers, sizeof numbers);
}

static bool is_id(const struct intern_table *table, uint64_t id)
{
    return id > 0 && id <= table->items.size;
}

static bool take_object(struct cursor *in, struct heap_graph *graph)
{
    uint64_t type = cursor_varint(in), size = cursor_varint(in);
    uint64_t address = graph->last_address + (uint64_t)cursor_zigzag(in);
    struct heap_node node = {.first_edge = (uint32_t)graph->edges.size,
                             .type = type >> 1 & TYPE_LIMIT,
                             .is_tracked = type & 1};
    graph_add_object(graph, node, address, size);
    return is_id(&graph->types, node.type) && !graph->roots.size;
}

static bool take_root(struct cursor *in, struct heap_graph *graph)
{
    uint64_t kind = cursor_varint(in), name = cursor_varint(in);
    if (kind >= ROOT_KIND_COUNT || !is_id(&graph->names, name) ||
        (graph->roots.size && kind < vector_last(&graph->roots)->kind))
        return false;
    graph_add_root(graph, kind, (uint32_t)name);
    return true;
}

static bool take_edge(struct cursor *in, struct heap_graph *graph)
{
    uint32_t target = (uint32_t)(graph->nodes.size - 1 + (uint64_t)cursor_zigzag(in));
    uint32_t label = (uint32_t)cursor_varint(in);
    vector_push(&graph->edges, (struct heap_edge){target, label});
    return graph->nodes.size &&
           (!label_has_name(label) || is_id(&graph->names, label_number(label)));
}

static bool take_key(struct cursor *in, struct heap_graph *graph)
{
    uint64_t node = cursor_varint(in), name = cursor_varint(in);
    if (!is_id(&graph->names, name))
        return false;
    map_put(&graph->keys, node, name);
    return true;
}

static bool take_buffer(struct cursor *in, struct heap_graph *graph)
{
    struct heap_buffer last = graph->last_buffer;
    uint64_t step = cursor_varint(in), address = last.address + (uint64_t)cursor_zigzag(in);
    if (step >= graph_object_count(graph) - last.node)
        return false;
    graph_add_buffer(graph, (struct heap_buffer){last.node + (uint32_t)step, address});
    return true;
}

static bool take_record(struct cursor *in, enum tag kind, struct heap_graph *graph)
{
    switch (kind) {
    case TAG_FACTS:
        take_facts(in, &graph->facts);
        return true;
    case TAG_TYPE:
    case TAG_NAME:
        intern_append(kind == TAG_TYPE ? &graph->types : &graph->names, cursor_sized(in));
        return true;
    case TAG_OBJECT:
        return take_object(in, graph);
    case TAG_ROOT:
        return take_root(in, graph);
    case TAG_EDGE:
        return take_edge(in, graph);
    case TAG_KEY:
        return take_key(in, graph);
    case TAG_BUFFER:
        return take_buffer(in, graph);
    default:
        return false;
    }
}

static bool is_whole(const struct heap_graph *graph)
{
    vector_for_each(edge, &graph->edges) {
        if (edge->target >= graph_object_count(graph))
            return false;
    }
    return graph->roots.size && vector_last(&graph->roots)->kind == ROOT_GARBAGE;
}

static struct error *damaged(const char *path)
{
    return error_cure(error_new("%s is cut short or damaged", path), "save the snapshot anew");
}

struct error *snapshot_load(const char *path, uint64_t budget, struct heap_graph *graph)
{
    auto_close int fd = file_open_regular(path);
    if (fd < 0)
        return error_cure(error_errno(errno, "cannot open %s", path), "name a heap snapshot");
    if (!is_snapshot(fd)) {
        return error_cure(error_new("%s is not a heap snapshot", path),
                          "save one with 'pyweft heap -p PID -o FILE', or read a core with -c");
    }
    cleanup(buffer_deinit) struct buffer stored = {0};
    cleanup(buffer_deinit) struct buffer records = {0};
    vector_reserve(&graph->edges, 1);
    struct chunk_header header;
    for (uint64_t offset = sizeof magic, unpacked = 0;; offset += stored.size) {
        if (!chunk_read(fd, offset, &header, &stored) || !chunk_unpack(&header, &stored, &records))
            return damaged(path);
        for (struct cursor in = cursor_make(records.data, records.size); in.left;) {
            enum tag kind = cursor_u8(&in);
            if (kind == TAG_END)
                return is_whole(graph) ? NULL : damaged(path);
            if (!take_record(&in, kind, graph) || in.failed || graph->nodes.size >= NODE_LIMIT ||
                graph->edges.size >= EDGE_LIMIT)
                return damaged(path);
        }
        unpacked += records.size;
        uint64_t needed = graph_memory_needed(graph->nodes.size, graph->edges.size);
        TRY(budget_check(budget, MAX(needed, unpacked)));
    }
}
