#include "analysis/totals/breakdown.h"

#include "base/cleanup.h"

/* Returns the entries' keys by site, to free. */
static uint32_t *group_sites(struct breakdown *breakdown, const struct site_table *table,
                             enum grouping grouping)
{
    uint32_t *keys = xcalloc(table->sites.size, sizeof *keys);
    cleanup(intern_deinit) struct intern_table groups = {0};
    for (site_id id = 1; id < table->sites.size; id++) {
        const struct site *site = site_get(table, id);
        const struct function *function = site_function(table, id);
        struct entry entry = {.function = function};
        /* Nobody can change a line of the interpreter or of libc, but --frames may ask for them. */
        bool counts = grouping != GROUP_ONLY_LINES || function->category == CATEGORY_PYTHON ||
                      site->is_own || table->options->frames_given;
        if (grouping != GROUP_FUNCTIONS && site->line && counts) {
            entry.file = site->file;
            entry.shown_file = site->shown_file;
            entry.line = site->line;
        } else if (grouping == GROUP_ONLY_LINES && function->category != CATEGORY_THREAD &&
                   function->category != CATEGORY_LABEL) {
            continue;
        } else {
            entry.file = function->file;
            entry.shown_file = function->shown_file;
            if (grouping == GROUP_FUNCTIONS && !table->options->no_lines)
                entry.line = function->first_line;
        }
        /* A capture holds each string once, so its address identifies it. */
        uint64_t identity[] = {site->function, (uintptr_t)entry.file.data, entry.line};
        bool added;
        keys[id] = intern(&groups, str_of(identity), &added);
        if (added)
            vector_push(&breakdown->entries, entry);
    }
    return keys;
}

/* Gives a row to the time that dropping frames left at the root. */
static void adopt_orphans(struct breakdown *breakdown, const struct function *owner)
{
    struct call_tree *tree = &breakdown->tree;
    uint32_t key = (uint32_t)breakdown->entries.size;
    vector_push(&breakdown->entries, (struct entry){.function = owner});
    node_id node = call_tree_child(tree, 0, key);
    call_tree_node(tree, node)->self = call_tree_node(tree, 0)->self;
    call_tree_node(tree, 0)->self = 0;
}

static void copy_calls(struct breakdown *breakdown, const struct profile *profile)
{
    for (size_t key = 1; key < breakdown->entries.size; key++) {
        struct entry *entry = &breakdown->entries.data[key];
        size_t id = (size_t)(entry->function - profile->view.sites.functions.data);
        if (id < profile->function_count) {
            entry->self = profile->functions[id].self;
            entry->total = profile->functions[id].total;
            entry->stats = profile->functions[id].stats;
        }
    }
}

void breakdown_init(struct breakdown *breakdown, struct profile *profile, enum grouping grouping)
{
    struct site_table *table = &profile->view.sites;
    site_id no_line = site_of_gap(table, "[no source line]");
    if (profile->view.shows_calls) /* a call is of a whole function */
        grouping = GROUP_FUNCTIONS;

    *breakdown = (struct breakdown){0};
    vector_push(&breakdown->entries, (struct entry){0});
    auto_free uint32_t *keys = group_sites(breakdown, table, grouping);
    call_tree_regroup(&profile->tree, keys, &breakdown->tree);
    if (grouping == GROUP_ONLY_LINES)
        adopt_orphans(breakdown, site_function(table, no_line));
    call_tree_finish(&breakdown->tree, ORDER_BY_TOTAL);
    if (profile->view.shows_calls) {
        copy_calls(breakdown, profile);
        return;
    }

    auto_free struct key_amounts *amounts =
        call_tree_amounts(&breakdown->tree, breakdown->entries.size);
    for (size_t key = 1; key < breakdown->entries.size; key++) {
        breakdown->entries.data[key].self = amounts[key].self;
        breakdown->entries.data[key].total = amounts[key].total;
    }
}

void breakdown_deinit(struct breakdown *breakdown)
{
    vector_deinit(&breakdown->entries);
    call_tree_deinit(&breakdown->tree);
}

static uint64_t figure(const struct entry *entry, enum sort_key key)
{
    if (key == SORT_SELF || key == SORT_TOTAL)
        return key == SORT_SELF ? entry->self : entry->total;
    if (key == SORT_CALLS)
        return entry->stats.calls;
    if (key == SORT_MEAN)
        return call_stats_mean(&entry->stats);
    return key == SORT_MIN ? entry->stats.min_ns : entry->stats.max_ns;
}

static int compare_entries(const void *left, const void *right, void *sort_order)
{
    const struct entry *a = left, *b = right;
    const struct sort_order *sort = sort_order;
    for (const enum sort_key *key = sort->keys; key < sort->keys + MAX(sort->count, 1); key++) {
        int order = *key == SORT_NAME ? strcmp(a->function->name.data, b->function->name.data)
                                      : COMPARE(figure(b, *key), figure(a, *key));
        if (order)
            return order;
    }
    if (sort->keys[0] == SORT_SELF && a->total != b->total)
        return COMPARE(b->total, a->total);
    if (sort->keys[0] == SORT_TOTAL && a->self != b->self)
        return COMPARE(a->self, b->self); /* callers come before callees */
    int order = strcmp(a->function->name.data, b->function->name.data);
    if (!order)
        order = strcmp(a->function->origin, b->function->origin);
    return order ? order : COMPARE(a->line, b->line);
}

struct entry *breakdown_rank(const struct breakdown *breakdown, struct sort_order order,
                             size_t *count)
{
    struct entry *ranked = xcalloc(breakdown->entries.size, sizeof *ranked);
    *count = 0;
    vector_for_each(entry, &breakdown->entries) {
        if (entry->total || entry->stats.calls)
            ranked[(*count)++] = *entry;
    }
    qsort_r(ranked, *count, sizeof *ranked, compare_entries, &order);
    return ranked;
}

bool breakdown_callers(const struct breakdown *breakdown, const struct pattern_list *functions,
                       uint32_t max_depth, struct call_tree *callers)
{
    size_t count = breakdown->entries.size;
    auto_free bool *chosen = xcalloc(count, sizeof *chosen);
    for (size_t key = 1; key < count; key++) {
        const struct function *function = breakdown->entries.data[key].function;
        chosen[key] = pattern_list_matches(functions, function->name.data, function->origin,
                                           function->file.data);
    }
    call_tree_invert(&breakdown->tree, chosen, count, max_depth, callers);
    call_tree_finish(callers, ORDER_BY_TOTAL);
    return call_tree_node(callers, 0)->first_child != 0;
}

void entry_put_location(const struct entry *entry, struct buffer *out)
{
    struct str place = entry->file.size ? entry->shown_file : entry->function->module;
    buffer_put(out, place.data, place.size);
    if (entry->file.size && entry->line)
        buffer_printf(out, ":%u", entry->line);
}
