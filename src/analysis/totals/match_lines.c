#include "analysis/totals/match_lines.h"

#include "base/cleanup.h"

/* A site on one side. */
struct line {
    uint32_t function, side;
    int64_t offset; /* from the function's first line */
    site_id site;
    uint32_t callee; /* the function that it spends most in, or 0 */
    struct line *partner;
    uint32_t key;
};

typedef VECTOR(struct line) line_list;

/* Those of one function on one side, in order. */
struct run {
    struct line *first, *end;
};

/* Returns an array by site, to free. */
static uint32_t *find_main_callees(const struct profile *profile, const uint32_t *functions)
{
    const struct call_tree *tree = &profile->tree;
    size_t count = profile->view.sites.sites.size;
    uint32_t *callees = xcalloc(count, sizeof *callees);
    auto_free uint64_t *most = xcalloc(count, sizeof *most);
    auto_free uint64_t *totals = xcalloc(tree->nodes.size, sizeof *totals);
    for (node_id id = (node_id)tree->nodes.size - 1; id > 0; id--) {
        const struct call_node *node = call_tree_node(tree, id);
        site_id caller = call_tree_node(tree, node->parent)->key;
        totals[id] += node->self;
        totals[node->parent] += totals[id];
        if (totals[id] > most[caller]) {
            most[caller] = totals[id];
            callees[caller] = functions[node->key];
        }
    }
    return callees;
}

static void list_lines(line_list *lines, const struct profile *profile, uint32_t side,
                       uint32_t *keys)
{
    const struct site_table *sites = &profile->view.sites;
    auto_free uint32_t *callees = find_main_callees(profile, keys);
    for (site_id id = 1; id < sites->sites.size; id++) {
        const struct site *site = site_get(sites, id);
        const struct function *function = site_function(sites, id);
        if (function->category == CATEGORY_PYTHON || site->is_own)
            vector_push(lines,
                        (struct line){keys[id], side, (int64_t)site->line - function->first_line,
                                      id, .callee = callees[id]});
        keys[id] = 0;
    }
}

DEFINE_ORDER(compare_lines, struct line,
             COMPARE(a->function, b->function) ?: COMPARE(a->side, b->side) ?: COMPARE(a->offset, b->offset) ?: COMPARE(a->site, b->site))

static void pair(struct line *a, struct line *b)
{
    if (a && b && !a->partner && !b->partner) {
        a->partner = b;
        b->partner = a;
    }
}

/* A callee of several lines leads to none. */
static void index_callees(struct run run, struct map *lines)
{
    static struct line several = {.partner = &several};
    for (struct line *line = run.first; line < run.end; line++) {
        if (line->callee)
            map_put_pointer(lines, line->callee, map_get(lines, line->callee) ? &several : line);
    }
}

static void pair_by_callees(struct run base, struct run current)
{
    cleanup(map_deinit) struct map before = {0};
    cleanup(map_deinit) struct map after = {0};
    index_callees(base, &before);
    index_callees(current, &after);
    map_for_each(entry, &before)
        pair(entry->pointer, map_get_pointer(&after, entry->key));
}

/* A line has moved as far as the nearest paired one above it, or failing that below it. */
static void pair_by_distance(struct run base, struct run current)
{
    cleanup(map_deinit) struct map by_offset = {0};
    for (struct line *line = current.first; line < current.end; line++)
        map_put_pointer(&by_offset, (uint64_t)line->offset, line);
    ptrdiff_t count = base.end - base.first;
    int64_t shift = 0;
    for (ptrdiff_t i = 0; i < 2 * count; i++) {
        struct line *line = &base.first[i < count ? i : 2 * count - 1 - i];
        pair(line, map_get_pointer(&by_offset, (uint64_t)(line->offset + shift)));
        shift = line->partner ? line->partner->offset - line->offset : shift;
    }
}

static bool is_unedited(const struct profile *const profiles[2], site_id base, site_id current)
{
    const struct view *a = &profiles[0]->view, *b = &profiles[1]->view;
    const struct capture_source *before =
        capture_find_source(a->capture, site_get(&a->sites, base)->file);
    const struct capture_source *after =
        capture_find_source(b->capture, site_get(&b->sites, current)->file);
    return before && after && before->hash == after->hash;
}

static struct run take_run(struct line **next, const struct line *end, uint32_t function,
                           uint32_t side)
{
    struct run run = {*next, *next};
    while (run.end < end && run.end->function == function && run.end->side == side)
        run.end++;
    *next = run.end;
    return run;
}

uint32_t match_lines(const struct profile *const profiles[2], uint32_t *const keys[2])
{
    auto_vector line_list lines = {0};
    for (uint32_t side = 0; side < 2; side++)
        list_lines(&lines, profiles[side], side, keys[side]);
    if (!lines.size)
        return 0;
    vector_sort(&lines, compare_lines);
    for (struct line *next = lines.data, *end = next + lines.size; next < end;) {
        uint32_t function = next->function;
        struct run base = take_run(&next, end, function, 0);
        struct run current = take_run(&next, end, function, 1);
        if (base.first == base.end || current.first == current.end)
            continue;
        if (!is_unedited(profiles, base.first->site, current.first->site))
            pair_by_callees(base, current);
        pair_by_distance(base, current);
    }
    uint32_t count = 0;
    vector_for_each(line, &lines) {
        line->key = line->partner && line->partner->key ? line->partner->key : ++count;
        keys[line->side][line->site] = line->key;
    }
    return count;
}
