#include "base/cleanup.h"
#include "base/text/json.h"
#include "inspect/heap_output.h"

static const char *const root_keys[ROOT_KIND_COUNT] = {
    [ROOT_MODULE] = "module", [ROOT_THREAD] = "thread",   [ROOT_STATIC] = "static",
    [ROOT_C_CODE] = "c_code", [ROOT_GARBAGE] = "garbage",
};

static void put_tally(struct json *json, struct tally tally)
{
    json_uint(json, "count", tally.count);
    json_uint(json, "bytes", tally.bytes);
}

static void put_growth(struct json *json, const struct heap_summary *summary,
                       const struct growth *growth)
{
    put_tally(json, growth->now);
    if (summary->base) {
        json_int(json, "grown_count", grown_count(growth));
        json_int(json, "grown_bytes", grown_bytes(growth));
    }
}

static void put_path(struct json *json, const struct spelled_path *path)
{
    json_string(json, "path", path->text);
    json_string(json, "root", root_keys[path->root]);
    json_bool(json, "guess", path->is_guess);
}

static void put_origins(struct json *json, const struct capture *capture,
                        const origin_list *origins)
{
    if (!origins)
        return;
    json_begin_array(json, "allocated_at");
    vector_for_each(origin, origins) {
        json_begin_object(json, NULL);
        json_str(json, "file", capture_string(capture, origin->frame->file));
        json_uint(json, "line", origin->frame->line);
        json_str(json, "function", capture_string(capture, origin->frame->name));
        json_uint(json, "bytes", origin->bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_types(struct json *json, const struct heap_summary *summary, const type_rows *rows)
{
    json_begin_array(json, "types");
    vector_for_each(row, rows) {
        json_begin_object(json, NULL);
        json_string(json, "name", row->name);
        put_growth(json, summary, &row->growth);
        if (rows == &summary->types) {
            json_uint(json, "tracked", row->tracked_count);
            put_origins(json, summary->origins.capture,
                        map_get_pointer(&summary->origins.by_type, row->id));
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_holders(struct json *json, const struct heap_summary *summary)
{
    json_begin_array(json, "holders");
    vector_for_each(row, &summary->holder_rows) {
        json_begin_object(json, NULL);
        put_path(json, &row->path);
        json_uint(json, "retained_bytes", row->holder->retained_bytes);
        json_uint(json, "shared_bytes", row->holder->shared_bytes);
        json_known_string(json, "shared_with", row->sharer);
        put_growth(json, summary, &row->growth);
        put_types(json, summary, &row->types);
        put_origins(json, summary->origins.capture, origins_of_holder(summary, row));
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_why(struct json *json, const struct heap_summary *summary)
{
    json_begin_array(json, "why");
    vector_for_each(each, &summary->why_paths) {
        json_begin_object(json, NULL);
        put_path(json, &each->path);
        put_tally(json, each->tally);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_facts(struct json *json, const struct heap_facts *facts)
{
    json_uint(json, "pid", facts->pid);
    json_string(json, "python", facts->version);
    json_uint(json, "unix_time_ns", facts->time_ns);
    json_uint(json, "held_ns", facts->held_ns);
    json_uint(json, "copied_bytes", facts->copied_bytes);
    json_uint(json, "missing_bytes", facts->missing_bytes);
    json_uint(json, "broken_references", facts->broken_count);
    json_bool(json, "complete", !facts->missing_bytes && !facts->broken_count && !facts->has_moved);
    json_bool(json, "collecting", facts->is_collecting);
    json_begin_array(json, "allocators");
    for (int kind = 0; kind < ALLOCATOR_COUNT; kind++) {
        const struct allocator_usage *usage = &facts->allocators[kind];
        if (!usage->used_bytes)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", allocator_name(kind));
        json_uint(json, "arenas", usage->arenas);
        json_uint(json, "used_bytes", usage->used_bytes);
        json_uint(json, "free_bytes", usage->free_bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

void write_heap_json(struct buffer *out, const struct heap_summary *summary)
{
    struct json json = {.out = out, .line_depth = 2};
    json_begin_object(&json, NULL);
    put_facts(&json, &summary->heap->graph.facts);
    put_growth(&json, summary, &summary->total);
    json_begin_object(&json, "roots");
    for (int kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        json_begin_object(&json, root_keys[kind]);
        put_tally(&json, summary->by_root[kind]);
        json_end_object(&json);
    }
    json_end_object(&json);
    put_types(&json, summary, &summary->types);
    put_holders(&json, summary);
    if (summary->why)
        put_why(&json, summary);
    json_end_object(&json);
}

static void put_edges(struct json *json, const struct heap_graph *graph, const uint64_t *addresses,
                      uint32_t node, bool are_guesses)
{
    json_begin_array(json, are_guesses ? "guesses" : "references");
    graph_for_each_edge(edge, graph, node)
    {
        if ((label_kind(edge->label) == EDGE_GUESS) == are_guesses)
            json_uint(json, NULL, addresses[edge->target]);
    }
    json_end_array(json);
}

void write_heap_objects(struct stream *stream, const struct heap_graph *graph)
{
    uint32_t count = graph_object_count(graph);
    auto_free uint64_t *addresses = xcalloc(count + 1, sizeof *addresses);
    struct address_reader reader = graph_addresses(graph);
    for (uint32_t node = 0; node < count; node++)
        addresses[node] = address_next(&reader);
    struct json json = {.out = &stream->buffer};
    for (uint32_t node = 0; node < count && stream_poll(stream); node++) {
        json_begin_object(&json, NULL);
        json_uint(&json, "address", addresses[node]);
        json_string(&json, "type", graph_type_name(graph, node));
        json_uint(&json, "bytes", graph_size(graph, node));
        json_bool(&json, "tracked", graph->nodes.data[node].is_tracked);
        put_edges(&json, graph, addresses, node, false);
        put_edges(&json, graph, addresses, node, true);
        json_end_object(&json);
    }
}
