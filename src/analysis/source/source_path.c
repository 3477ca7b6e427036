#include "analysis/source/source_path.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/intern.h"
#include "base/text/text.h"
#include "capture/source.h"

enum {
    LENGTHENING_LIMIT = 16 /* directories; a path that needs more is shown whole */
};

/* Where the component that ends at `end` starts. */
static size_t component_start(struct str path, size_t end)
{
    while (end && path.data[end - 1] != '/')
        end--;
    return end;
}

static struct str tail_from(struct str path, size_t start)
{
    return (struct str){path.data + start, path.size - start};
}

/* site-packages, dist-packages, or python3.N with any suffix. */
static bool is_library_directory(struct str name)
{
    static const char python[] = "python3.";
    return str_equal(name, str_from("site-packages")) ||
           str_equal(name, str_from("dist-packages")) ||
           (name.size >= sizeof python && memcmp(name.data, python, sizeof python - 1) == 0 &&
            isdigit((unsigned char)name.data[sizeof python - 1]));
}

/* Cores and older captures do not say, so for them this machine's files have to do. */
static uint32_t package_depth(const struct capture *capture, struct str path)
{
    const struct capture_source *recorded = capture_find_source(capture, path);
    if (recorded)
        return recorded->package_depth;
    auto_free char *name = text_to_path(path);
    return *name == '/' && !capture->sources.size ? source_package_depth((struct root){0}, name)
                                                  : 0;
}

/* Where the part below the innermost library directory starts, or 0. */
static size_t library_end(struct str path)
{
    for (size_t start = component_start(path, path.size); start;) {
        size_t parent = component_start(path, start - 1);
        if (is_library_directory((struct str){path.data + parent, start - 1 - parent}))
            return start;
        start = parent;
    }
    return 0;
}

bool source_path_is_in_library(struct str path)
{
    return library_end(path) != 0;
}

struct str source_path_in_package(const struct capture *capture, struct str path)
{
    /* Not a path: <string>, <frozen os>, <template a/b.html>. */
    if (!path.size || path.data[0] == '<')
        return path;
    size_t start = library_end(path);
    if (start)
        return tail_from(path, start);
    start = component_start(path, path.size);
    for (uint32_t depth = package_depth(capture, path); depth && start > 1; depth--)
        start = component_start(path, start - 1);
    return tail_from(path, start);
}

void source_path_put_module(const struct capture *capture, struct str path, struct buffer *out)
{
    static const char frozen[] = "<frozen ";
    if (starts_with(path.data, frozen) && path.size > sizeof frozen) {
        buffer_put(out, path.data + strlen(frozen), path.size - sizeof frozen);
        return;
    }
    source_path_put_dotted(source_path_in_package(capture, path), out);
}

void source_path_put_dotted(struct str tail, struct buffer *out)
{
    size_t start = out->size;
    for (struct str rest = tail; rest.size;) {
        struct str part = str_next_piece(&rest, '/');
        part = str_next_piece(&part, '.');
        if (str_equal(part, str_from("lib-dynload")) ||
            (out->size > start && str_equal(part, str_from("__init__"))))
            continue;
        text_put(out, out->size > start ? "." : "");
        buffer_put(out, part.data, part.size);
    }
}

struct str source_path_lengthen(struct str path, struct str tail)
{
    size_t start = path.size - MIN(tail.size, path.size); /* a damaged path may hold a NUL */
    return start ? tail_from(path, component_start(path, start - 1)) : path;
}

/* Marks the paths that look like a different one. Returns an array to free. */
static bool *find_look_alikes(const struct short_path *paths, size_t count)
{
    cleanup(intern_deinit) struct intern_table names = {0};
    auto_free uint32_t *ids = xcalloc(count + 1, sizeof *ids);
    auto_free size_t *first = xcalloc(count + 1, sizeof *first);
    auto_free bool *is_shared = xcalloc(count + 1, sizeof *is_shared);
    for (size_t i = 0; i < count; i++) {
        bool added;
        uint32_t id = ids[i] = intern(&names, paths[i].shown, &added);
        first[id] = added ? i : first[id];
        is_shared[id] |= !str_equal(paths[i].whole, paths[first[id]].whole);
    }
    bool *marks = xcalloc(count + 1, sizeof *marks);
    for (size_t i = 0; i < count; i++)
        marks[i] = is_shared[ids[i]];
    return marks;
}

void source_paths_tell_apart(struct short_path *paths, size_t count)
{
    bool changed = true;
    for (int round = 0; changed; round++) {
        auto_free bool *marks = find_look_alikes(paths, count);
        changed = false;
        for (size_t i = 0; i < count; i++) {
            struct short_path *path = &paths[i];
            if (!marks[i] || path->shown.size == path->whole.size)
                continue;
            path->shown = round < LENGTHENING_LIMIT ? source_path_lengthen(path->whole, path->shown)
                                                    : path->whole;
            changed = true;
        }
    }
}
