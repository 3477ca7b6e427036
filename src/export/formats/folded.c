/* Folded stacks: a line a stack, "root;...;leaf COUNT", sorted. */
#include "analysis/totals/profile.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "export/writers.h"

/* Rounds the running sum, so that the error of all lines together stays under one sample. */
struct rounder {
    uint64_t quantum, sum, counted;
};

static uint64_t count_quanta(struct rounder *rounder, uint64_t amount)
{
    uint64_t before = rounder->counted;
    rounder->sum += amount;
    rounder->counted = (rounder->sum + rounder->quantum / 2) / rounder->quantum;
    return rounder->counted - before;
}

/* Each frame of `path` is followed by a semicolon, and holds none. */
static void drop_last_frame(struct buffer *path)
{
    struct str text = buffer_str(path);
    const char *end = memrchr(text.data, ';', text.size - 1);
    path->size = end ? (size_t)(end + 1 - text.data) : 0;
}

const char *export_folded(const struct capture *capture, const struct view_options *options,
                          struct stream *out)
{
    cleanup(profile_deinit) struct profile profile;
    profile_init(&profile, capture, options, TREE_WHOLE);
    cleanup(call_tree_deinit) struct call_tree tree;
    auto_free site_id *sites;
    profile_by_label(&profile, &tree, &sites);
    call_tree_finish(&tree, ORDER_BY_KEY);

    struct rounder rounder = {.quantum = profile.view.measure.quantum};
    cleanup(buffer_deinit) struct buffer label = {0};
    cleanup(buffer_deinit) struct buffer path = {0};
    for (struct call_walk walk = {.tree = &tree}; call_walk_next(&walk) && stream_poll(out);) {
        if (walk.leaving) {
            drop_last_frame(&path);
            continue;
        }
        const struct call_node *node = call_tree_node(&tree, walk.node);
        label.size = 0;
        site_put_label(&profile.view.sites, sites[node->key], &label);
        text_put_escaped(&path, buffer_str(&label), ";");
        uint64_t count = count_quanta(&rounder, node->self);
        if (count) {
            buffer_put(&out->buffer, path.data, path.size);
            text_put(&out->buffer, " ");
            text_put_decimal(&out->buffer, count);
            text_put(&out->buffer, "\n");
        }
        text_put(&path, ";");
    }
    return explain_empty_profile(&profile);
}
