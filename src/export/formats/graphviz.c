/* A call graph for dot, cut down to what a layout can show. */
#include <math.h>

#include "analysis/describe.h"
#include "analysis/totals/call_graph.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "export/writers.h"

enum {
    MAX_NODES = 100,
    MAX_EDGES = 300,
    LEAST_NODE_SHARE = 200, /* one part in this many */
    LEAST_EDGE_SHARE = 1000,
    NAME_WIDTH = 60,
    TITLE_WIDTH = 150,
};

/* The colours of the flame graph. */
static const char *const fills[CATEGORY_COUNT] = {
    [CATEGORY_PYTHON] = "#8ecbf0", [CATEGORY_INTERPRETER] = "#f6ec8a",
    [CATEGORY_NATIVE] = "#eda63a", [CATEGORY_JIT] = "#dba3c4",
    [CATEGORY_KERNEL] = "#3fb08f", [CATEGORY_GAP] = "#b4b9bf",
    [CATEGORY_THREAD] = "#e4e7eb", [CATEGORY_LABEL] = "#e4e7eb",
};

/* One line of a quoted label, where dot reads escapes and entities. */
static void put_line(struct buffer *out, struct str text, size_t width)
{
    cleanup(buffer_deinit) struct buffer clipped = {0};
    text_put_clipped(&clipped, text, width);
    vector_for_each(c, &clipped) {
        if (*c == '"' || *c == '\\')
            buffer_put_u8(out, '\\');
        buffer_put_u8(out, *c);
        text_put(out, *c == '&' ? "amp;" : "");
    }
    text_put(out, "\\n");
}

static void put_calls(struct buffer *out, uint64_t calls)
{
    if (calls)
        buffer_printf(out, "\\n%s %s", format_count(calls).text, plural(calls, "call", "calls"));
}

static void put_node(struct buffer *out, uint32_t key, const struct entry *entry,
                     const struct profile *profile)
{
    cleanup(buffer_deinit) struct buffer place = {0};
    entry_put_location(entry, &place);
    buffer_printf(out, "  n%u [fillcolor=\"%s\", fontsize=%d, label=\"", key,
                  fills[entry->function->category],
                  10 + (int)(1.4 * sqrt(percent(entry->self, profile->total))));
    put_line(out, entry->function->name, NAME_WIDTH);
    if (place.size)
        put_line(out, buffer_str(&place), NAME_WIDTH);
    buffer_printf(out, "self %s (%.1f%%)\\ntotal %s (%.1f%%)",
                  profile_format(profile, entry->self).text, percent(entry->self, profile->total),
                  profile_format(profile, entry->total).text,
                  percent(entry->total, profile->total));
    put_calls(out, entry->stats.calls);
    text_put(out, "\"];\n");
}

static void put_edge(struct buffer *out, const struct graph_edge *edge,
                     const struct profile *profile)
{
    double share = percent(edge->figures.total, profile->total);
    buffer_printf(out, "  n%u -> n%u [penwidth=%.2f, weight=%d, label=\" %s", edge->caller,
                  edge->callee, 0.5 + share / 20, 1 + (int)share,
                  profile_format(profile, edge->figures.total).text);
    put_calls(out, edge->figures.calls);
    text_put(out, "\"];\n");
}

static int compare_keys(const void *left, const void *right, void *figures)
{
    const struct graph_figures *by_key = figures;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return by_key[a].total != by_key[b].total ? COMPARE(by_key[b].total, by_key[a].total)
                                              : COMPARE(a, b);
}

DEFINE_ORDER(compare_edges, struct graph_edge, COMPARE(b->figures.total, a->figures.total))

/* Each of these two returns how many it left out. */

static size_t put_nodes(struct buffer *out, const struct call_graph *graph, bool *drawn)
{
    const struct breakdown *breakdown = &graph->breakdown;
    auto_free uint32_t *keys = xcalloc(breakdown->entries.size, sizeof *keys);
    size_t count = 0, shown = 0;
    for (uint32_t key = 1; key < breakdown->entries.size; key++) {
        if (graph->entries[key].total)
            keys[count++] = key;
    }
    qsort_r(keys, count, sizeof *keys, compare_keys, graph->entries);
    for (; shown < MIN(count, MAX_NODES) &&
           graph->entries[keys[shown]].total >= graph->profile.total / LEAST_NODE_SHARE;
         shown++) {
        put_node(out, keys[shown], &breakdown->entries.data[keys[shown]], &graph->profile);
        drawn[keys[shown]] = true;
    }
    return count - shown;
}

static size_t put_edges(struct buffer *out, struct call_graph *graph, const bool *drawn)
{
    size_t shown = 0;
    vector_sort(&graph->edges, compare_edges);
    vector_for_each(edge, &graph->edges) {
        if (shown < MAX_EDGES && drawn[edge->caller] && drawn[edge->callee] &&
            edge->figures.total >= graph->profile.total / LEAST_EDGE_SHARE) {
            put_edge(out, edge, &graph->profile);
            shown++;
        }
    }
    return graph->edges.size - shown;
}

static void put_title(struct buffer *out, const struct profile *profile, size_t nodes_left,
                      size_t edges_left)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    text_put(out, "  label=\"");
    describe_target(profile->view.capture, profile->view.options, &text);
    put_line(out, buffer_str(&text), TITLE_WIDTH);
    text.size = 0;
    describe_caveats(profile->view.capture, &text);
    if (text.size)
        put_line(out, buffer_str(&text), TITLE_WIDTH);
    text.size = 0;
    buffer_printf(&text, "%s of %s, %s frames", profile_format(profile, profile->total).text,
                  profile->view.measure.title, frame_level_names[view_level(&profile->view)]);
    describe_part(profile->view.capture, profile->view.options, &text);
    put_line(out, buffer_str(&text), TITLE_WIDTH);
    if (nodes_left || edges_left) {
        buffer_printf(out, "Not drawn: %s smaller %s, %s %s", format_count(nodes_left).text,
                      plural(nodes_left, "function", "functions"), format_count(edges_left).text,
                      plural(edges_left, "edge", "edges"));
    }
    text_put(out, "\";\n");
}

const char *export_graphviz(const struct capture *capture, const struct view_options *options,
                            struct stream *stream)
{
    cleanup(call_graph_deinit) struct call_graph graph;
    call_graph_init(&graph, capture, options);

    struct buffer *out = &stream->buffer;
    auto_free bool *drawn = xcalloc(graph.breakdown.entries.size, sizeof *drawn);
    text_put(out, "digraph profile {\n"
                  "  graph [fontname=\"sans-serif\", labelloc=t];\n"
                  "  node [fontname=\"sans-serif\", shape=box, style=\"filled,rounded\"];\n"
                  "  edge [fontname=\"sans-serif\", fontsize=10];\n");
    size_t nodes_left = put_nodes(out, &graph, drawn);
    put_title(out, &graph.profile, nodes_left, put_edges(out, &graph, drawn));
    text_put(out, "}\n");
    return explain_empty_profile(&graph.profile);
}
