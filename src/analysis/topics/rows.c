#include "analysis/topics/rows.h"

#include "abi/search.h"

void rows_deinit(struct rows *rows)
{
    vector_deinit(&rows->rows);
    intern_deinit(&rows->keys);
    map_deinit(&rows->stacks);
}

struct row *rows_add(struct rows *rows, struct row_key key, thread_id thread, stack_id stack,
                     uint64_t ns)
{
    bool added;
    uint32_t id = intern(&rows->keys, str_of(key), &added);
    if (added)
        vector_push(&rows->rows, (struct row){.key = key});
    struct row *row = &rows->rows.data[id - 1];
    row->ns += ns;
    row->count++;
    row->longest_ns = MAX(row->longest_ns, ns);

    uint64_t pair = (uint64_t)id << 32 | stack, stack_ns = map_get(&rows->stacks, pair) + ns;
    if (stack_ns)
        map_put(&rows->stacks, pair, stack_ns);
    if (added || stack_ns > row->stack_ns) {
        row->stack = stack;
        row->thread = thread;
        row->stack_ns = stack_ns;
    }
    return row;
}

DEFINE_ORDER(compare_times, struct row,
             COMPARE(b->ns, a->ns) ?: memcmp(&a->key, &b->key, sizeof a->key))

DEFINE_ORDER(compare_groups, struct row,
             COMPARE(a->key.parts[0], b->key.parts[0]) ?: compare_times(a, b))

void rows_sort(struct rows *rows)
{
    vector_sort(&rows->rows, compare_times);
}

void rows_sort_in_groups(struct rows *rows)
{
    vector_sort(&rows->rows, compare_groups);
}

size_t rows_group(const struct rows *rows, uint32_t part, const struct row **first)
{
    const struct row *all = rows->rows.data;
    size_t low = partition_point(i, rows->rows.size, all[i].key.parts[0] < part);
    size_t end = partition_point(i, rows->rows.size, all[i].key.parts[0] <= part);
    *first = end > low ? all + low : NULL;
    return end - low;
}

node_id python_place(const struct view *view, stack_id stack)
{
    for (node_id id = view->visible[stack]; id;) {
        const struct call_node *node = call_tree_node(&view->stacks, id);
        if (site_function(&view->sites, node->key)->category == CATEGORY_PYTHON)
            return id;
        id = node->parent;
    }
    return view->visible[stack];
}

void python_function_key(const struct view *view, stack_id stack, uint32_t parts[2])
{
    node_id id = python_place(view, stack);
    const struct call_node *node = call_tree_node(&view->stacks, id);
    parts[0] = id ? node->parent : 0;
    parts[1] = id ? site_get(&view->sites, node->key)->function : 0;
}
