#include "analysis/totals/profile.h"

#include "analysis/describe.h"
#include "base/cleanup.h"

/* The node below which a thread's stacks go. */
static node_id add_root(struct profile *profile, thread_id thread)
{
    struct view *view = &profile->view;
    auto_vector VECTOR(process_id) lineage = {0};
    process_id id = view->options->processes ? view->capture->threads.data[thread].process : 0;
    for (; id; id = find_parent(view->capture, id))
        vector_push(&lineage, id);
    node_id root = 0;
    for (size_t i = lineage.size; i-- > 0;)
        root =
            call_tree_child(&profile->tree, root, site_of_process(&view->sites, lineage.data[i]));
    if (view->options->threads)
        root = call_tree_child(&profile->tree, root, site_of_thread(&view->sites, thread));
    return root;
}

/* Copies the stacks that have values from the view's tree to the profile's. */
static void add_values(struct profile *profile)
{
    struct view *view = &profile->view;
    struct call_tree *tree = &profile->tree;
    cleanup(map_deinit) struct map copies = {0};
    auto_free node_id *roots = xcalloc(view->capture->threads.size, sizeof *roots);
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, view, 0);
    for (struct view_value value; value_pass_next(&pass, &value);) {
        node_id *root = &roots[value.thread];
        if ((view->options->threads || view->options->processes) && !*root)
            *root = add_root(profile, value.thread);
        node_id node = call_tree_graft(tree, *root, &view->stacks, value.node, &copies);
        call_tree_node(tree, node)->self += value.amount;
        profile->total += value.amount;
        profile->count += value.counts;
    }
    profile->values = pass.totals;
}

static void add_calls(struct profile *profile, enum tree_shape shape)
{
    struct call_totals totals = call_totals_of(&profile->view, &profile->tree, shape);
    profile->functions = totals.functions;
    profile->function_count = totals.function_count;
    profile->total = totals.total_ns;
    profile->count = totals.calls;
    profile->overhead_ns = totals.overhead_ns;
}

void profile_init(struct profile *profile, const struct capture *capture,
                  const struct view_options *options, enum tree_shape shape)
{
    *profile = (struct profile){0};
    view_init(&profile->view, capture, options);
    call_tree_init(&profile->tree);
    /* A value pass gives neither the durations of calls nor the tracer's cost, and is slower. */
    if (profile->view.shows_calls)
        add_calls(profile, shape);
    else
        add_values(profile);
}

void profile_deinit(struct profile *profile)
{
    view_deinit(&profile->view);
    call_tree_deinit(&profile->tree);
    free(profile->functions);
    profile->functions = NULL;
}

const char *explain_empty_profile(const struct profile *profile)
{
    return profile->count || profile->total
               ? NULL
               : explain_empty(&profile->view, profile->values.verdicts);
}

static int compare_labels(const void *left, const void *right, void *labels)
{
    struct buffer *a = (struct buffer *)labels + *(const site_id *)left;
    struct buffer *b = (struct buffer *)labels + *(const site_id *)right;
    return str_compare(buffer_str(a), buffer_str(b));
}

void profile_by_label(const struct profile *profile, struct call_tree *tree, site_id **sites)
{
    const struct site_table *table = &profile->view.sites;
    size_t count = table->sites.size;
    auto_free struct buffer *labels = xcalloc(count, sizeof *labels);
    site_id *sorted = xcalloc(count, sizeof *sorted);
    for (site_id id = 1; id < count; id++) {
        site_put_label(table, id, &labels[id]);
        sorted[id] = id;
    }
    qsort_r(sorted + 1, count - 1, sizeof *sorted, compare_labels, labels);

    auto_free uint32_t *keys = xcalloc(count, sizeof *keys);
    for (uint32_t rank = 1; rank < count; rank++) {
        bool repeats = rank > 1 && compare_labels(&sorted[rank - 1], &sorted[rank], labels) == 0;
        keys[sorted[rank]] = repeats ? keys[sorted[rank - 1]] : rank;
    }
    for (site_id id = 1; id < count; id++)
        buffer_deinit(&labels[id]);
    call_tree_regroup(&profile->tree, keys, tree);
    *sites = sorted;
}
