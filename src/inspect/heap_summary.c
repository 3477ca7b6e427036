#include "inspect/heap_summary.h"

#include "base/cleanup.h"
#include "heap/answers/growth.h"

enum {
    TYPES_OF_A_HOLDER = 10
};

void heap_summary_deinit(struct heap_summary *summary)
{
    vector_for_each(row, &summary->holder_rows) {
        free(row->path.text);
        free(row->sharer);
        vector_deinit(&row->types);
    }
    vector_deinit(&summary->holder_rows);
    vector_deinit(&summary->types);
    holders_deinit(&summary->holders);
    origins_deinit(&summary->origins);
    common_paths_deinit(&summary->why_paths);
}

static void tally_add(struct tally *tally, struct tally more)
{
    tally->count += more.count;
    tally->bytes += more.bytes;
}

DEFINE_ORDER(compare_types, struct type_row,
             COMPARE(grown_bytes(&b->growth), grown_bytes(&a->growth)) ?: strcmp(a->name, b->name))

/* Returns how many rows had grown, but were past the limit. */
static size_t keep_largest(type_rows *rows, size_t limit)
{
    vector_sort(rows, compare_types);
    while (rows->size && grown_bytes(&vector_last(rows)->growth) <= 0)
        rows->size--;
    size_t left_out = rows->size - MIN(rows->size, limit);
    rows->size -= left_out;
    return left_out;
}

static void add_present(struct heap_summary *summary)
{
    const struct heap_graph *graph = &summary->heap->graph;
    vector_for_each(name, &graph->types.items) {
        struct type_row row = {.name = name->data, .id = (uint32_t)summary->types.size + 1};
        vector_push(&summary->types, row);
    }
    for (uint32_t node = 0; node < graph_object_count(graph); node++)
        summary->types.data[graph->nodes.data[node].type - 1].tracked_count +=
            graph->nodes.data[node].is_tracked;
    vector_for_each(holder, &summary->holders.list)
        vector_push(&summary->holder_rows, (struct holder_row){.holder = holder});
    vector_for_each(group, &summary->holders.groups) {
        struct type_row *type = &summary->types.data[group->type - 1];
        struct holder_row *holder = &summary->holder_rows.data[group->holder];
        tally_add(&summary->total.now, group->tally);
        tally_add(&type->growth.now, group->tally);
        tally_add(&holder->growth.now, group->tally);
        vector_push(
            &holder->types,
            (struct type_row){.growth.now = group->tally, .name = type->name, .id = type->id});
    }
}

static void add_past(struct heap_summary *summary)
{
    const struct heap *heap = summary->heap, *base = summary->base;
    cleanup(holders_deinit) struct holders earlier = {0};
    holders_match(&heap->graph, &heap->paths, &summary->holders, &base->graph, &base->paths,
                  &earlier);
    cleanup(intern_deinit) struct intern_table ids = {0};
    vector_for_each(name, &heap->graph.types.items)
        intern_append(&ids, *name);
    vector_for_each(group, &earlier.groups) {
        uint32_t id = intern(&ids, intern_get(&base->graph.types, group->type), NULL);
        struct holder_row *holder = &summary->holder_rows.data[group->holder];
        tally_add(&summary->total.before, group->tally);
        tally_add(&holder->growth.before, group->tally);
        if (id <= summary->types.size)
            tally_add(&summary->types.data[id - 1].growth.before, group->tally);
        vector_for_each(type, &holder->types) {
            if (type->id == id)
                type->growth.before = group->tally;
        }
    }
}

static void add_roots(struct heap_summary *summary)
{
    const struct heap_graph *graph = &summary->heap->graph;
    const struct heap_paths *paths = &summary->heap->paths;
    /* The order has each kind of root, and then all that it reaches. */
    enum root_kind kind = 0;
    for (size_t i = 0; i < graph->nodes.size; i++) {
        const struct heap_root *root = graph_root(graph, paths->order[i]);
        if (root)
            kind = root->kind;
        else
            tally_add(&summary->by_root[kind],
                      (struct tally){1, graph_size(graph, paths->order[i])});
    }
}

DEFINE_ORDER(compare_holders, struct holder_row,
             COMPARE(grown_bytes(&b->growth), grown_bytes(&a->growth))
                 ?: COMPARE(a->holder, b->holder))

static void name_holders(struct heap_summary *summary, size_t limit)
{
    const struct heap *heap = summary->heap;
    vector_sort(&summary->holder_rows, compare_holders);
    size_t kept = 0;
    vector_for_each(row, &summary->holder_rows) {
        const struct holder *holder = row->holder;
        if (kept == limit || holder->node == NO_NODE || grown_bytes(&row->growth) <= 0) {
            vector_deinit(&row->types);
            continue;
        }
        keep_largest(&row->types, TYPES_OF_A_HOLDER);
        row->path = spell_path(&heap->graph, &heap->paths, holder->node);
        if (holder->sharer != NO_NODE && holder->shared_bytes > holder->retained_bytes &&
            !graph_root(&heap->graph, holder->node))
            row->sharer = spell_path(&heap->graph, &heap->paths, holder->sharer).text;
        summary->holder_rows.data[kept++] = *row;
    }
    summary->holder_rows.size = kept;
}

void heap_summarise(const struct heap *heap, const struct heap *base, size_t limit,
                    struct heap_summary *summary)
{
    summary->heap = heap;
    summary->base = base;
    holders_find(&heap->graph, &heap->paths, &summary->holders);
    add_present(summary);
    if (base)
        add_past(summary);
    add_roots(summary);
    summary->types_left_out = keep_largest(&summary->types, limit);
    name_holders(summary, limit);
}

struct error *heap_summary_add_why(struct heap_summary *summary, const char *type, size_t limit)
{
    const struct heap_graph *graph = &summary->heap->graph;
    auto_free bool *wanted = xcalloc(graph->types.items.size + 1, sizeof *wanted);
    auto_free char *ending = xasprintf(".%s", type);
    /* A whole name wins, so that "dict" does not also mean some module's dict. */
    for (int is_whole = 1; is_whole >= 0 && !summary->why_total.count; is_whole--) {
        vector_for_each(group, &summary->holders.groups) {
            const char *name = intern_get(&graph->types, group->type).data;
            if (is_whole ? strcmp(name, type) != 0 : !ends_with(name, ending))
                continue;
            wanted[group->type] = true;
            tally_add(&summary->why_total, group->tally);
        }
    }
    if (!summary->why_total.count) {
        return error_cure(error_new("the heap has no object of type %s", type),
                          "'pyweft heap -n 0' lists every type that it has");
    }
    summary->why = type;
    why_find(graph, &summary->heap->paths, wanted, limit, &summary->why_paths);
    return NULL;
}
