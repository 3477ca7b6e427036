#include "push/gather.h"

#include <math.h>

#include "analysis/values.h"
#include "base/cleanup.h"

enum {
    FRAMES_KEPT_AT_EACH_END = (BATCH_DEPTH_LIMIT - 1) / 2
};

struct gathering {
    struct batch *batch;
    struct view *view;
    struct series *series;
    struct call_tree tree;
    struct map copies; /* for call_tree_graft */
    struct map frames; /* site -> its index in the batch, plus 1 */
    struct map labels; /* label set -> the id of a row's labels in the batch's texts */
    struct map rows;   /* that id << 32 | node -> index, plus 1 */
};

static void gathering_deinit(struct gathering *gathering)
{
    call_tree_deinit(&gathering->tree);
    map_deinit(&gathering->copies);
    map_deinit(&gathering->frames);
    map_deinit(&gathering->labels);
    map_deinit(&gathering->rows);
}

static void add_frame(struct batch *batch, const struct site_table *table, site_id id)
{
    const struct site *site = site_get(table, id);
    const struct function *function = site_function(table, id);
    vector_push(&batch->frames, (struct batch_frame){
                                    .name = batch_keep(batch, function->name),
                                    .file = batch_keep(batch, site->file),
                                    .module = batch_keep(batch, function->module),
                                    .category = function->category,
                                    .line = site->line,
                                    .first_line = function->first_line,
                                });
}

static void push_site(struct gathering *gathering, site_id site)
{
    struct batch *batch = gathering->batch;
    if (!map_get(&gathering->frames, site)) {
        add_frame(batch, &gathering->view->sites, site);
        map_put(&gathering->frames, site, batch->frames.size);
    }
    vector_push(&batch->stacks, (uint32_t)map_get(&gathering->frames, site) - 1);
}

static void add_row(struct gathering *gathering, node_id leaf, struct str labels)
{
    struct batch *batch = gathering->batch;
    const struct call_node *node = call_tree_node(&gathering->tree, leaf);
    size_t first = batch->stacks.size, depth = node->depth;
    for (; node->depth; node = call_tree_node(&gathering->tree, node->parent)) {
        if (depth <= 2 * FRAMES_KEPT_AT_EACH_END + 1 || node->depth <= FRAMES_KEPT_AT_EACH_END ||
            depth - node->depth < FRAMES_KEPT_AT_EACH_END)
            push_site(gathering, node->key);
        else if (node->depth == FRAMES_KEPT_AT_EACH_END + 1)
            push_site(gathering, site_of_gap(&gathering->view->sites, "[depth limit]"));
    }
    vector_push(&batch->rows, (struct batch_row){0, first, batch->stacks.size - first, labels});
}

/* Gives 0 for none. */
static uint32_t labels_id(struct gathering *gathering, label_set_id set)
{
    uint32_t id = set ? (uint32_t)map_get(&gathering->labels, set) : 0;
    if (id || !set)
        return id;
    struct batch *batch = gathering->batch;
    cleanup(buffer_deinit) struct buffer text = {0};
    series_put_labels(gathering->series, &batch->identity, gathering->view->capture, set, &text);
    if (text.size)
        map_put(&gathering->labels, set, id = intern(&batch->texts, buffer_str(&text), NULL));
    return id;
}

static void add_value(struct gathering *gathering, const struct view_value *value, uint64_t amount)
{
    struct view *view = gathering->view;
    struct batch *batch = gathering->batch;
    node_id root =
        view->options->threads
            ? call_tree_child(&gathering->tree, 0, site_of_thread(&view->sites, value->thread))
            : 0;
    node_id node =
        call_tree_graft(&gathering->tree, root, &view->stacks, value->node, &gathering->copies);
    uint32_t labels = labels_id(gathering, value->labels);
    uint64_t key = (uint64_t)labels << 32 | node;
    if (!map_get(&gathering->rows, key)) {
        add_row(gathering, node, labels ? intern_get(&batch->texts, labels) : str_from(""));
        map_put(&gathering->rows, key, batch->rows.size);
    }
    batch->rows.data[map_get(&gathering->rows, key) - 1].amount += amount;
}

static void add_values(struct gathering *gathering, bool counts_objects)
{
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, gathering->view, 0);
    double fraction = 0; /* of an object, which goes to the next value */
    for (struct view_value value; value_pass_next(&pass, &value);) {
        double objects;
        fraction = modf(fraction + value.objects, &objects);
        uint64_t amount = counts_objects ? (uint64_t)objects : value.amount;
        if (amount)
            add_value(gathering, &value, amount);
    }
}

void batch_from_capture(const struct capture *capture, const struct view_options *options,
                        const struct heap_type *heap, const struct identity *identity,
                        struct series *series, struct batch *batch)
{
    const struct capture_session *session = &capture->session;
    *batch = (struct batch){
        .identity.service = identity->service,
        .start_ns = session->start_ns + (uint64_t)session->wall_offset_ns,
        .duration_ns = capture->end_ns - session->start_ns,
    };
    batch->host = batch_keep(batch, capture_string(capture, session->host));
    vector_for_each(label, &identity->labels)
        vector_push(&batch->identity.labels, *label);

    struct view_options chosen = *options;
    if (heap)
        chosen.measure = memory_mode_name(heap->mode);
    cleanup(view_deinit) struct view view;
    view_init(&view, capture, &chosen);
    batch->measure = batch_keep(batch, str_from(heap ? heap->name : view.measure.name));
    batch->period = MAX(view.measure.period, 1);
    cleanup(gathering_deinit) struct gathering gathering = {batch, &view, .series = series};
    call_tree_init(&gathering.tree);
    add_values(&gathering, heap && heap->counts_objects);
}
