/*
 * Files are paired first, and then the names in them. Namesakes in one file, such as lambdas or
 * overloads, are told apart by their lines, after allowing for how far their neighbours moved.
 */
#include "analysis/totals/match_functions.h"

#include "analysis/totals/match_paths.h"
#include "base/cleanup.h"

struct item {
    const struct function *function;
    struct str path;
    uint32_t *key;
    bool is_current;
    const struct capture *capture;
    uint32_t file; /* the same in both runs if the paths are paired */
    int64_t line;
    int64_t shift;               /* in the base: by how many lines it is expected to have moved */
    struct item *partner, *same; /* in the other run, and an earlier copy in this one */
};

/* Consecutive items of a sorted list. */
struct slice {
    struct item **items;
    size_t count;
};

/* Anonymous memory is named after its process. Each process that compiles a function has a copy. */
static struct str stable_path(const struct function *function)
{
    struct str path = function_path(function).whole;
    return starts_with(path.data, "[jit:") ? str_from("[jit]") : path;
}

static void pair_files(struct item *items, size_t count)
{
    auto_free struct matched_path *paths = xcalloc(count + 1, sizeof *paths);
    cleanup(intern_deinit) struct intern_table known = {0};
    cleanup(buffer_deinit) struct buffer key = {0};
    for (struct item *item = items; item < items + count; item++) {
        key.size = 0;
        buffer_put_u8(&key, item->is_current);
        buffer_put(&key, item->path.data, item->path.size);
        bool added;
        item->file = intern(&known, buffer_str(&key), &added);
        if (added)
            paths[item->file - 1] = (struct matched_path){
                item->path, item->is_current, item->function->module.size != 0, item->capture, 0};
    }
    match_paths(paths, known.items.size);
    for (struct item *item = items; item < items + count; item++) {
        uint32_t partner = paths[item->file - 1].partner;
        item->file = partner && item->is_current ? partner : item->file;
    }
}

static int compare_namesakes(const struct item *a, const struct item *b)
{
    return str_compare(function_whole_name(a->function), function_whole_name(b->function))
               ?: COMPARE(a->file, b->file);
}

DEFINE_ORDER(compare_by_name, struct item *, compare_namesakes(*a, *b) ?: COMPARE((*a)->is_current, (*b)->is_current) ?: COMPARE((*a)->line, (*b)->line) ?: COMPARE(*a, *b))

DEFINE_ORDER(compare_by_line, struct item *,
             COMPARE((*a)->file, (*b)->file) ?: COMPARE((*a)->line, (*b)->line))

static void pair(struct item *base, struct item *current)
{
    base->partner = current;
    current->partner = base;
}

/* Calls `visit` with each set of namesakes. Sorts the list. */
static void visit_namesakes(struct slice all,
                            void (*visit)(struct slice base, struct slice current))
{
    qsort(all.items, all.count, sizeof(struct item *), compare_by_name);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        size_t in_base = 0;
        for (; end < all.count && !compare_namesakes(all.items[start], all.items[end]); end++)
            in_base += !all.items[end]->is_current;
        visit((struct slice){all.items + start, in_base},
              (struct slice){all.items + start + in_base, end - start - in_base});
    }
}

static void find_copies(struct slice base, struct slice current)
{
    for (size_t i = 1; i < base.count + current.count; i++) {
        struct item *item = base.items[i], *last = base.items[i - 1];
        if (item->is_current == last->is_current && item->line == last->line)
            item->same = last->same ? last->same : last;
    }
}

static void pair_unique(struct slice base, struct slice current)
{
    if (base.count == 1 && current.count == 1)
        pair(base.items[0], current.items[0]);
}

/* A module's own code starts at line 1 whatever is inserted, so it shows no movement. */
static bool is_landmark(const struct item *item)
{
    return item->partner && item->line && strcmp(item->function->name.data, "<module>") != 0;
}

/* Each function is taken to have moved as far as the nearest one that is paired. */
static void estimate_shifts(struct slice all)
{
    qsort(all.items, all.count, sizeof(struct item *), compare_by_line);
    auto_free uint64_t *distances = xcalloc(all.count, sizeof *distances); /* plus 1 */
    for (int backwards = 0; backwards < 2; backwards++) {
        const struct item *landmark = NULL;
        for (size_t n = 0; n < all.count; n++) {
            size_t i = backwards ? all.count - 1 - n : n;
            struct item *item = all.items[i];
            landmark = !item->is_current && is_landmark(item) ? item : landmark;
            if (!landmark || landmark->file != item->file)
                continue;
            uint64_t distance = (uint64_t)llabs(item->line - landmark->line) + 1;
            if (!distances[i] || distance < distances[i]) {
                distances[i] = distance;
                item->shift = landmark->partner->line - landmark->line;
            }
        }
    }
}

static int64_t surprise(const struct item *base, const struct item *current)
{
    return current->line - base->line - base->shift;
}

/* Pairs all of the shorter list. The longer one loses those that fit worse than their successor. */
static void pair_in_order(struct slice base, struct slice current)
{
    for (size_t i = 0, j = 0; i < base.count && j < current.count;) {
        struct item **a = &base.items[i], **b = &current.items[j];
        int64_t distance = llabs(surprise(a[0], b[0]));
        if (base.count - i > current.count - j && llabs(surprise(a[1], b[0])) < distance)
            i++;
        else if (base.count - i < current.count - j && llabs(surprise(a[0], b[1])) < distance)
            j++;
        else
            pair(base.items[i++], current.items[j++]);
    }
}

static bool moved_as_one(struct slice base, struct slice current)
{
    for (size_t i = 1; i < base.count && base.count == current.count; i++) {
        if (current.items[i]->line - current.items[0]->line !=
            base.items[i]->line - base.items[0]->line)
            return false;
    }
    return base.count == current.count;
}

/* Either run may lack any of them, if only for want of a sample. So the sure pairs come first. */
static void pair_by_lines(struct slice base, struct slice current)
{
    size_t base_done = 0, current_done = 0;
    bool is_plain = moved_as_one(base, current);
    for (size_t i = 0, j = 0; !is_plain && i < base.count && j < current.count;) {
        int64_t difference = surprise(base.items[i], current.items[j]);
        if (!difference) {
            pair_in_order((struct slice){base.items + base_done, i - base_done},
                          (struct slice){current.items + current_done, j - current_done});
            pair(base.items[i], current.items[j]);
            base_done = i + 1;
            current_done = j + 1;
        }
        i += difference >= 0;
        j += difference <= 0;
    }
    pair_in_order((struct slice){base.items + base_done, base.count - base_done},
                  (struct slice){current.items + current_done, current.count - current_done});
}

/* What is left in edited cells counts as one file, in the order in which it first ran. */
static void pair_in_cells(struct slice all)
{
    VECTOR(struct item *) rest = {0};
    for (size_t i = 0; i < all.count; i++) {
        struct item *item = all.items[i];
        if (!item->partner && path_is_cell(item->path.data)) {
            item->file = 0;
            item->line = item->shift = 0;
            vector_push(&rest, item);
        }
    }
    if (rest.size)
        visit_namesakes((struct slice){rest.data, rest.size}, pair_in_order);
    vector_deinit(&rest);
}

/* A pair is sorted as its current function, which is the one that is shown. */
static int compare_for_display(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    a = a->partner && !a->is_current ? a->partner : a;
    b = b->partner && !b->is_current ? b->partner : b;
    int order = str_compare(function_whole_name(a->function), function_whole_name(b->function));
    order = order ? order : str_compare(a->path, b->path);
    order = order ? order : COMPARE(a->function->first_line, b->function->first_line);
    return order ? order : COMPARE(a, b);
}

uint32_t match_functions(const struct site_table *base, const struct site_table *current,
                         uint32_t *keys[2])
{
    size_t count = 0, room = base->functions.size + current->functions.size;
    auto_free struct item *items = xcalloc(room, sizeof *items);
    auto_free struct item **list = xcalloc(room, sizeof(struct item *));
    for (int side = 0; side < 2; side++) {
        const struct site_table *table = side ? current : base;
        keys[side] = xcalloc(table->functions.size, sizeof *keys[side]);
        for (function_id id = 1; id < table->functions.size; id++, count++) {
            const struct function *function = &table->functions.data[id];
            items[count] =
                (struct item){function, stable_path(function), &keys[side][id],
                              side,     table->capture,        .line = function->first_line};
            list[count] = &items[count];
        }
    }
    pair_files(items, count);
    visit_namesakes((struct slice){list, count}, find_copies);
    struct slice all = {list, 0};
    for (size_t i = 0; i < count; i++) {
        if (!items[i].same)
            list[all.count++] = &items[i];
    }
    visit_namesakes(all, pair_unique);
    estimate_shifts(all);
    visit_namesakes(all, pair_by_lines);
    pair_in_cells(all);

    qsort(list, all.count, sizeof(struct item *), compare_for_display);
    uint32_t key = 0;
    for (size_t i = 0; i < all.count; i++)
        *list[i]->key = list[i]->partner && *list[i]->partner->key ? key : ++key;
    for (size_t i = 0; i < count; i++)
        *items[i].key = items[i].same ? *items[i].same->key : *items[i].key;
    return key;
}
