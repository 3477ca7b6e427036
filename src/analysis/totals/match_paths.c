/*
 * Paths are paired by their ends, the longest first, and only where each run has just one with that
 * end. Pairing /old/shop/views.py with /new/shop/views.py also shows that /old has moved: from then
 * on, the whole part below /old must agree.
 */
#include "analysis/totals/match_paths.h"

#include "analysis/plumbing.h"
#include "analysis/source/source_path.h"
#include "base/cleanup.h"
#include "base/intern.h"

enum {
    LONGEST_END = 16 /* components; otherwise only the whole path counts */
};

struct candidate {
    struct matched_path *path;
    size_t least_size; /* of an end that can identify it */
    bool is_in_library;
};

struct matcher {
    struct matched_path *paths;
    VECTOR(struct candidate) rest; /* not yet paired; the shortest first */
    struct intern_table directories;
    struct map moved[2]; /* by run: a set of `directories` */
};

bool path_is_cell(const char *path)
{
    /* Those of IPython's terminal, Jupyter, Databricks, marimo and xeus-python. */
    static const char *const globs[] = {"<ipython-input-*>",
                                        "*/ipykernel_*/*",
                                        "*/.ipykernel/*",
                                        "<command-*>",
                                        "*/__marimo__*",
                                        "*/xpython_*/*",
                                        NULL};
    return matches_any_glob(globs, path);
}

static struct str end_of(struct str path, int components)
{
    struct str end = components > LONGEST_END ? path : str_after_last(path, '/');
    while (--components > 0)
        end = source_path_lengthen(path, end);
    return end;
}

/* What stays of an end when a library gets another version, or a cell another number. */
static struct str without_version(const struct matched_path *path, struct str end)
{
    if (path->is_module) {
        const char *base = path_base(end.data);
        return (struct str){end.data, (size_t)(base - end.data) + strcspn(base, ".-")};
    }
    return starts_with(end.data, "<ipython-input-") ? str_from(strrchr(end.data, '-')) : end;
}

/* A library's place depends on Python's version too, so it moves by itself. */
static bool may_pair(struct matcher *matcher, const struct candidate *candidate, struct str end)
{
    const struct matched_path *path = candidate->path;
    if (path->partner || end.size < candidate->least_size)
        return false;
    const struct map *moved = &matcher->moved[path->is_current];
    if (!moved->size || candidate->is_in_library || path->is_module)
        return true;
    for (int i = 0; i < LONGEST_END && end.size < path->whole.size; i++) {
        end = source_path_lengthen(path->whole, end);
        struct str directory = {path->whole.data, path->whole.size - end.size};
        if (map_get(moved, intern(&matcher->directories, directory, NULL)))
            return false;
    }
    return true;
}

static void pair(struct matcher *matcher, const struct candidate *candidate,
                 const struct candidate *other, struct str end)
{
    struct matched_path *path = candidate->path;
    path->partner = (uint32_t)(other->path - matcher->paths) + 1;
    struct str directory = {path->whole.data, path->whole.size - end.size};
    /* A file in / or in /tmp says nothing of the directories beside it. */
    if (path->is_module || directory.size < 2 ||
        !memchr(directory.data + 1, '/', directory.size - 1) ||
        str_equal(directory, str_from("/tmp/")))
        return;
    map_put(&matcher->moved[path->is_current], intern(&matcher->directories, directory, NULL),
            true);
}

static void pair_by_end(struct matcher *matcher, int components, bool ignores_versions)
{
    struct owners {
        const struct candidate *last[2];
        size_t count[2];
    };
    auto_free struct owners *owners = xcalloc(matcher->rest.size + 1, sizeof *owners);
    cleanup(intern_deinit) struct intern_table ends = {0};
    vector_for_each(candidate, &matcher->rest) {
        struct str end = end_of(candidate->path->whole, components);
        if (!may_pair(matcher, candidate, end))
            continue;
        uint32_t id =
            intern(&ends, ignores_versions ? without_version(candidate->path, end) : end, NULL);
        owners[id].last[candidate->path->is_current] = candidate;
        owners[id].count[candidate->path->is_current]++;
    }
    for (const struct owners *both = owners + 1; both <= owners + ends.items.size; both++) {
        if (both->count[0] != 1 || both->count[1] != 1)
            continue;
        const struct candidate *base = both->last[0], *current = both->last[1];
        struct str base_end = end_of(base->path->whole, components);
        struct str current_end = end_of(current->path->whole, components);
        if (may_pair(matcher, base, base_end) && may_pair(matcher, current, current_end)) {
            pair(matcher, base, current, base_end);
            pair(matcher, current, base, current_end);
        }
    }
}

DEFINE_ORDER(compare_lengths, struct candidate,
             COMPARE(a->path->whole.size, b->path->whole.size) ?: COMPARE(a->path, b->path))

void match_paths(struct matched_path *paths, size_t count)
{
    struct matcher matcher = {.paths = paths};
    for (struct matched_path *path = paths; path < paths + count; path++) {
        struct str least = source_path_in_package(path->capture, path->whole);
        if (path->is_module)
            least.size = 0;
        else if (str_equal(least, str_from("__init__.py")))
            least = source_path_lengthen(path->whole, least);
        vector_push(&matcher.rest,
                    (struct candidate){path, least.size, source_path_is_in_library(path->whole)});
    }
    vector_sort(&matcher.rest, compare_lengths);
    /* The second turn also settles what was ambiguous before a move was known. */
    for (int components = LONGEST_END + 1; components > 0; components--) {
        pair_by_end(&matcher, components, false);
        pair_by_end(&matcher, components, true);
    }
    vector_deinit(&matcher.rest);
    intern_deinit(&matcher.directories);
    map_deinit(&matcher.moved[0]);
    map_deinit(&matcher.moved[1]);
}
