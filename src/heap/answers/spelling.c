#include "heap/answers/spelling.h"

#include <inttypes.h>

#include "base/text/text.h"

enum {
    END_EDGES = 32 /* that a long path keeps at each end */
};

/* From 3.11 a generator has its variables in itself, but Python shows them on a frame. */
static const char *frame_attribute(const char *type)
{
    return strcmp(type, "generator") == 0         ? ".gi_frame"
           : strcmp(type, "coroutine") == 0       ? ".cr_frame"
           : strcmp(type, "async_generator") == 0 ? ".ag_frame"
                                                  : "";
}

void spell_edge(const struct heap_graph *graph, uint32_t source, uint32_t label, struct buffer *out)
{
    uint32_t number = label_number(label);
    const char *name = label_has_name(label) ? intern_get(&graph->names, number).data : "";
    switch (label_kind(label)) {
    case EDGE_NAMESPACE:
        break;
    case EDGE_ATTRIBUTE:
        buffer_printf(out, ".%s", name);
        break;
    case EDGE_ITEM:
        buffer_printf(out, "[%" PRIu32 "]", number);
        break;
    case EDGE_VALUE: {
        uint32_t key = (uint32_t)map_get(&graph->keys, number);
        buffer_printf(out, "[%s]", key ? intern_get(&graph->names, key).data : "*");
        break;
    }
    case EDGE_MEMBER:
        text_put(out, number == MEMBER_KEY ? ".keys()[*]" : "[*]");
        break;
    case EDGE_LOCAL:
        buffer_printf(out, "%s.f_locals[\"%s\"]", frame_attribute(graph_type_name(graph, source)),
                      name);
        break;
    case EDGE_INTERNAL:
        buffer_printf(out, ".<%s>", name);
        break;
    case EDGE_GUESS:
        buffer_printf(out, ".<?+%" PRIu32 ">", number);
        break;
    }
}

struct spelled_path spell_path(const struct heap_graph *graph, const struct heap_paths *paths,
                               uint32_t node)
{
    VECTOR(uint32_t) edges = {0};
    for (; paths->parents[node] != NO_NODE; node = paths->parents[node])
        vector_push(&edges, node);
    struct spelled_path path = {.root = graph_root(graph, node)->kind};
    struct buffer text = {0};
    text_put(&text, intern_get(&graph->names, graph_root(graph, node)->name).data);
    for (size_t i = edges.size; i-- > 0;) {
        if (i >= END_EDGES && edges.size - i > END_EDGES) {
            text_put(&text, "...");
            i = END_EDGES;
            continue;
        }
        uint32_t label = paths_label(graph, paths, edges.data[i]);
        path.is_guess |= label_kind(label) == EDGE_GUESS;
        spell_edge(graph, paths->parents[edges.data[i]], label, &text);
    }
    vector_deinit(&edges);
    path.text = (char *)buffer_str(&text).data;
    return path;
}
