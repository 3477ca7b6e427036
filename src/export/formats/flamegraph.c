/*
 * A flame graph as one SVG file, root at the top. It is complete without its script, which adds
 * zoom and search, so it also shows where scripts do not run.
 */
#include <inttypes.h>

#include "analysis/describe.h"
#include "analysis/process_ends.h"
#include "analysis/totals/diff.h"
#include "base/cleanup.h"
#include "base/embed.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "export/writers.h"

EMBED_TEXT(flamegraph_style, "export/formats/flamegraph.css");
EMBED_TEXT(flamegraph_script, "export/formats/flamegraph.js");

enum {
    /* What bounds the file's size. */
    MAX_BOXES = 20000,
    FRAMES_KEPT_AT_EACH_END = 100,
    MAX_HEADER_CHARACTERS = 150,

    /* In pixels. The script fits labels to the real width; without it they fit this one. */
    ASSUMED_WIDTH = 1200,
    MARGIN = 16,
    ROW_HEIGHT = 20,
    LINE_HEIGHT = 18,
    CHARACTER_WIDTH = 7,
    LABEL_PADDING = 4,
};

struct graph {
    const struct profile *profile;
    const struct diff *diff; /* or NULL */
    uint64_t *base;          /* by node, with a diff */
    uint64_t gone;
    struct call_tree tree;
    const site_id *sites; /* by key */
    uint64_t narrowest;   /* narrower boxes are left out */
    size_t omitted;
    uint32_t depth;
    bool used[CATEGORY_COUNT];
    struct buffer scratch;
};

static void shorten(const struct call_tree *whole, uint32_t gap_key, struct call_tree *tree)
{
    call_tree_shorten(whole, FRAMES_KEPT_AT_EACH_END, gap_key, tree);
    call_tree_finish(tree, ORDER_BY_KEY);
}

/* Any two runs differ in their rare paths, so a path is gone only if that is more than noise. */
static void find_base_amounts(struct graph *graph, const struct call_tree *base)
{
    size_t count = graph->tree.nodes.size;
    auto_free node_id *twins = xcalloc(count, sizeof *twins);
    graph->base = xcalloc(count, sizeof *graph->base);
    auto_free bool *is_drawn = xcalloc(base->nodes.size, sizeof *is_drawn);
    is_drawn[0] = true;
    graph->base[0] = call_tree_node(base, 0)->total;
    for (node_id id = 1; id < count; id++) {
        const struct call_node *node = call_tree_node(&graph->tree, id);
        if (node->total && (!node->parent || twins[node->parent]))
            twins[id] = call_tree_find(base, twins[node->parent], node->key);
        if (twins[id]) {
            graph->base[id] = call_tree_node(base, twins[id])->total;
            is_drawn[twins[id]] = true;
        }
    }
    for (node_id id = 1; id < base->nodes.size; id++) {
        const struct call_node *node = call_tree_node(base, id);
        if (!is_drawn[id] && is_drawn[node->parent] &&
            !diff_change(graph->diff, node->total, 0).within_noise)
            graph->gone += node->total;
    }
}

DEFINE_ORDER(compare_widest_first, uint64_t, COMPARE(*b, *a))

static void choose_boxes(struct graph *graph)
{
    VECTOR(uint64_t) widths = {0};
    vector_for_each(node, &graph->tree.nodes) {
        if (node->total)
            vector_push(&widths, node->total);
    }
    vector_sort(&widths, compare_widest_first);
    graph->narrowest = widths.size > MAX_BOXES ? widths.data[MAX_BOXES] + 1 : 1;
    vector_deinit(&widths);

    for (node_id id = 1; id < graph->tree.nodes.size; id++) {
        const struct call_node *node = call_tree_node(&graph->tree, id);
        if (node->total < graph->narrowest) {
            graph->omitted += node->total > 0;
            continue;
        }
        graph->depth = MAX(graph->depth, node->depth);
        graph->used[site_function(&graph->profile->view.sites, graph->sites[node->key])->category] =
            true;
    }
}

/* Appends the scratch text as a line of the header, at `*y`, and moves on. */
static void put_line(struct graph *graph, const char *class, int *y, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer clipped = {0};
    text_put_clipped(&clipped, buffer_str(&graph->scratch), MAX_HEADER_CHARACTERS);
    buffer_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, MARGIN, *y);
    text_put_xml(out, buffer_str(&clipped));
    text_put(out, "</text>\n");
    graph->scratch.size = 0;
    *y += LINE_HEIGHT;
}

static void put_part(struct graph *graph, int *y, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer part = {0};
    describe_part(graph->profile->view.capture, graph->profile->view.options, &part);
    if (!part.size)
        return;
    buffer_printf(&graph->scratch, "Showing a part%s", buffer_str(&part).data);
    put_line(graph, "caveat", y, out);
}

static void put_failures(struct graph *graph, int *y, struct buffer *out)
{
    const struct view *view = &graph->profile->view;
    struct failures failures = find_failures(view->capture);
    for (size_t i = 0; i < failures.count; i++) {
        describe_failure(view->capture, view->options, &failures.first[i], &graph->scratch);
        put_line(graph, "caveat", y, out);
    }
    if (describe_other_failures(&failures, &graph->scratch))
        put_line(graph, "caveat", y, out);
}

static void put_caveats(struct graph *graph, int *y, struct buffer *out)
{
    const struct capture *capture = graph->profile->view.capture;
    struct buffer *line = &graph->scratch;
    const char *empty = explain_empty_profile(graph->profile);
    if (empty) {
        buffer_printf(line, "Nothing to show: %s", empty);
        put_line(graph, "caveat", y, out);
    }
    for (size_t i = 0; describe_caveat(capture, i, line); i++)
        put_line(graph, "caveat", y, out);
    if (graph->diff && !graph->diff->base.profile.view.capture->complete) {
        text_put(line, "The base capture is incomplete");
        put_line(graph, "caveat", y, out);
    }
    if (graph->diff && graph->gone) {
        buffer_printf(
            line, "Not drawn: %s in paths that only %s has",
            profile_format(graph->profile, diff_change(graph->diff, graph->gone, 0).base).text,
            graph->diff->base.profile.view.capture->path);
        put_line(graph, "caveat", y, out);
    }
    if (graph->omitted) {
        buffer_printf(line, "Not drawn or searched: %s frames of %s or less",
                      format_count(graph->omitted).text,
                      profile_format(graph->profile, graph->narrowest - 1).text);
        put_line(graph, "caveat", y, out);
    }
}

static void put_legend(const struct graph *graph, int y, struct buffer *out)
{
    int x = MARGIN;
    static const char *const changes[] = {"slower", "unchanged", "faster"};
    static const char *const other_changes[] = {"more", "unchanged", "less"};
    bool is_time = strcmp(graph->profile->view.measure.unit, UNIT_NANOSECONDS) == 0;
    for (unsigned i = 0; i < (graph->diff ? ARRAY_SIZE(changes) : CATEGORY_COUNT); i++) {
        if (!graph->diff && !graph->used[i])
            continue;
        const char *class = graph->diff ? changes[i] : category_name(i);
        const char *name = graph->diff && !is_time ? other_changes[i] : class;
        buffer_printf(out,
                      "<g class=\"legend %s\"><rect x=\"%d\" y=\"%d\" width=\"12\" height=\"12\"/>"
                      "<text x=\"%d\" y=\"%d\">%s</text></g>\n",
                      class, x, y - 10, x + 17, y, name);
        x += 36 + CHARACTER_WIDTH * (int)strlen(name);
    }
}

/* Returns its height. */
static int put_header(struct graph *graph, struct buffer *out)
{
    const struct profile *profile = graph->profile;
    struct buffer *line = &graph->scratch;
    int y = 28;
    describe_target(profile->view.capture, profile->view.options, line);
    put_line(graph, "heading", &y, out);

    y += 2;
    buffer_printf(line, "%s of %s, %s frames; recorded for ",
                  profile_format(graph->profile, profile->total).text, profile->view.measure.title,
                  frame_level_names[view_level(&profile->view)]);
    describe_session(profile->view.capture, line);
    describe_start(profile->view.capture, line);
    put_line(graph, "facts", &y, out);
    put_part(graph, &y, out);
    if (graph->diff) {
        const struct profile *base = &graph->diff->base.profile;
        buffer_printf(line, "Compared with %s in %s%s",
                      profile_format(graph->profile, base->total).text, base->view.capture->path,
                      graph->diff->scale != 1 ? ", scaled to the same total" : "");
        put_line(graph, "facts", &y, out);
    }
    put_failures(graph, &y, out);
    put_caveats(graph, &y, out);

    y += 10;
    put_legend(graph, y, out);
    buffer_printf(out,
                  "<foreignObject id=\"controls\" y=\"%d\" width=\"100%%\" height=\"30\"/>\n"
                  "<text id=\"details\" x=\"%d\" y=\"%d\"/>\n",
                  y - 19, MARGIN, y + 26);
    return y + 36;
}

/* "much" is a change of a quarter or more. */
static const char *change_class(struct change change)
{
    if (change.within_noise || !change.amount)
        return "unchanged";
    if (change.amount > 0)
        return (uint64_t)change.amount >= change.base / 4 ? "slower much" : "slower";
    return -(uint64_t)change.amount >= change.base / 4 ? "faster much" : "faster";
}

/* The scratch text is the label. */
static void put_box(struct graph *graph, const char *class, const struct call_node *node,
                    uint64_t start, struct buffer *out)
{
    const struct measure *measure = &graph->profile->view.measure;
    uint64_t all = graph->profile->total,
             samples = (node->total + measure->quantum / 2) / measure->quantum;
    double x = percent(start, all), width = percent(node->total, all);
    struct str label = buffer_str(&graph->scratch);
    struct change change = {0};
    if (graph->diff) {
        change = diff_change(graph->diff, graph->base[node - graph->tree.nodes.data], node->total);
        class = change_class(change);
    }

    buffer_printf(out,
                  "<g class=\"%s\" data-box=\"%u %" PRIu64 " %" PRIu64 " %" PRIu64 "\"><title>",
                  class, node->depth, start, node->total, node->self);
    text_put_xml(out, label);
    if (measure->source != SOURCE_SAMPLES)
        buffer_printf(out, " (%s", profile_format(graph->profile, node->total).text);
    else
        buffer_printf(out, " (%s %s", format_count(samples).text,
                      plural(samples, "sample", "samples"));
    buffer_printf(out, ", %.2f%%", width);
    if (graph->diff)
        buffer_printf(out, "; %s%s", format_change(measure->unit, change.amount).text,
                      change.within_noise ? ", within noise" : "");
    text_put(out, ")</title>");
    buffer_printf(out, "<rect x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\"/>", x,
                  node->depth * ROW_HEIGHT, width, ROW_HEIGHT - 1);
    buffer_printf(out, "<text x=\"%.4f%%\" dx=\"%d\" y=\"%u\">", x, LABEL_PADDING,
                  node->depth * ROW_HEIGHT + 14);

    int room = ((int)(width / 100 * ASSUMED_WIDTH) - 2 * LABEL_PADDING) / CHARACTER_WIDTH;
    if (room >= 3) {
        cleanup(buffer_deinit) struct buffer escaped = {0};
        text_put_escaped(&escaped, label, "");
        struct str text = buffer_str(&escaped);
        bool fits = text_width(text) <= (size_t)room;
        text_put_xml(out, fits ? text : text_head(text, (size_t)room - 1));
        text_put(out, fits ? "" : "\u2026");
    }
    text_put(out, "</text></g>\n");
    graph->scratch.size = 0;
}

static void put_diff_label(const struct diff *diff, uint32_t key, struct buffer *out)
{
    struct str name = diff_function(diff, key)->name;
    buffer_put(out, name.data, name.size);
    if (diff->places[key].size) {
        text_put(out, " (");
        buffer_put(out, diff->places[key].data, diff->places[key].size);
        text_put(out, ")");
    }
}

/* In preorder, which the script relies on. */
static void put_boxes(struct graph *graph, struct stream *out)
{
    const struct site_table *table = &graph->profile->view.sites;
    if (!graph->profile->total)
        return;
    text_put(&graph->scratch, "all");
    put_box(graph, "root", call_tree_node(&graph->tree, 0), 0, &out->buffer);

    uint64_t start = 0;
    for (struct call_walk walk = {.tree = &graph->tree};
         call_walk_next(&walk) && stream_poll(out);) {
        const struct call_node *node = call_tree_node(&graph->tree, walk.node);
        if (walk.leaving) {
            start += node->self;
        } else if (node->total < graph->narrowest) {
            start += node->total;
            walk.leaving = true;
        } else {
            site_id site = graph->sites[node->key];
            if (graph->diff)
                put_diff_label(graph->diff, node->key, &graph->scratch);
            else
                site_put_label(table, site, &graph->scratch);
            put_box(graph, category_name(site_function(table, site)->category), node, start,
                    &out->buffer);
        }
    }
}

/* Frees what the graph owns. */
static void draw(struct graph *graph, struct stream *out)
{
    choose_boxes(graph);
    cleanup(buffer_deinit) struct buffer header = {0};
    int top = put_header(graph, &header);
    int height = (int)(graph->depth + 1) * ROW_HEIGHT;
    buffer_printf(&out->buffer,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\">\n"
                  "<style><![CDATA[\n%s]]></style>\n"
                  "<rect id=\"background\" width=\"100%%\" height=\"100%%\"/>\n%s"
                  "<svg id=\"boxes\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" data-unit=\"",
                  ASSUMED_WIDTH + 2 * MARGIN, top + height + MARGIN, flamegraph_style,
                  buffer_str(&header).data, MARGIN, top, ASSUMED_WIDTH, height);
    text_put_xml(&out->buffer, str_from(graph->profile->view.measure.unit));
    text_put(&out->buffer, "\">\n");
    put_boxes(graph, out);
    buffer_printf(&out->buffer, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
                  flamegraph_script);
    buffer_deinit(&graph->scratch);
    call_tree_deinit(&graph->tree);
    free(graph->base);
}

const char *export_flamegraph(const struct capture *capture, const struct view_options *options,
                              struct stream *out)
{
    cleanup(profile_deinit) struct profile profile;
    profile_init(&profile, capture, options, TREE_WHOLE);
    site_id gap = site_of_gap(&profile.view.sites, NOT_DRAWN_NAME);
    struct call_tree whole;
    auto_free site_id *sites;
    profile_by_label(&profile, &whole, &sites);
    struct graph graph = {.profile = &profile, .sites = sites};
    uint32_t gap_key = 1;
    while (sites[gap_key] != gap)
        gap_key++;
    shorten(&whole, gap_key, &graph.tree);
    call_tree_deinit(&whole);
    draw(&graph, out);
    return explain_empty_profile(&profile);
}

void export_flamegraph_diff(const struct diff *diff, struct stream *out)
{
    struct graph graph = {
        .profile = &diff->current.profile, .diff = diff, .sites = diff->current.sites};
    cleanup(call_tree_deinit) struct call_tree base;
    shorten(&diff->base.tree, diff->gap_key, &base);
    shorten(&diff->current.tree, diff->gap_key, &graph.tree);
    find_base_amounts(&graph, &base);
    draw(&graph, out);
}
