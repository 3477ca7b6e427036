#include "export/page/sources.h"

#include "analysis/source/source_extent.h"
#include "base/cleanup.h"

enum {
    MAX_TOTAL_SIZE = 8 << 20,
};

struct timed_site {
    function_id function;
    uint32_t line;
};

struct timed_file {
    struct str path;
    uint64_t ns;
    VECTOR(struct timed_site) sites;
};

struct excerpt {
    const struct timed_file *file;
    struct source_file source;
    bool *is_shown; /* by line */
    bool is_trace, is_changed;
};

DEFINE_ORDER(compare_files, struct timed_file, COMPARE(b->ns, a->ns))

DEFINE_ORDER(compare_sites, struct timed_site,
             COMPARE(a->function, b->function) ?: COMPARE(a->line, b->line))

static void show_lines(struct excerpt *excerpt, uint32_t first, uint32_t last)
{
    for (size_t line = first; line <= MIN(last, excerpt->source.lines.size); line++)
        excerpt->is_shown[line] = true;
}

/* A function that is defined inside it shows only if it has time of its own. */
static void show_python_lines(struct excerpt *excerpt, uint32_t first, uint32_t last)
{
    bool is_in_body = false;
    for (uint32_t line = first; line <= last && last; line++) {
        uint32_t end = source_python_def_end(&excerpt->source, line, last);
        if (end && is_in_body)
            line = end;
        else
            show_lines(excerpt, line, line);
        is_in_body |= end != 0;
    }
}

/* `sites` are those of one function, by line. */
static void show_function(struct excerpt *excerpt, const struct function *function,
                          const struct timed_site *sites, size_t count)
{
    const char *path = excerpt->file->path.data;
    bool is_python = function->category == CATEGORY_PYTHON;
    uint32_t first = str_equal(function->file, excerpt->file->path) ? function->first_line : 0;
    uint32_t last = 0;
    if (is_python || strstr(path_base(path), ".p")) { /* .py, .pyx, .pxd or .pxi */
        enum definition found =
            source_python_extent(&excerpt->source, function->name, first, &last);
        excerpt->is_changed |= is_python && found == DEFINITION_MISMATCH;
        show_python_lines(excerpt, first, last);
    } else if (first) {
        last = source_braces_extent(&excerpt->source, first, MAX(first, sites[count - 1].line));
        show_lines(excerpt, first, last);
    }

    /* A trace shows a module's time at its first line, which need not have any. */
    bool is_module = str_equal(function->name, str_from("<module>"));
    for (size_t i = 0; i < count; i++) {
        if (!(excerpt->is_trace && is_module && sites[i].line == first))
            show_lines(excerpt, sites[i].line, sites[i].line);
    }
}

static void put_excerpt(struct excerpt *excerpt, const struct site_table *table, struct buffer *out)
{
    const struct timed_site *sites = excerpt->file->sites.data;
    size_t count = excerpt->file->sites.size, line_count = excerpt->source.lines.size;
    auto_free bool *is_shown = excerpt->is_shown = xcalloc(line_count + 1, sizeof *is_shown);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && sites[end].function == sites[start].function)
            end++;
        show_function(excerpt, &table->functions.data[sites[start].function], sites + start,
                      end - start);
    }
    while (line_count && !is_shown[line_count])
        line_count--;
    for (size_t number = 1; !excerpt->is_changed && number <= line_count; number++) {
        struct str line = source_file_line(&excerpt->source, number);
        buffer_put(out, line.data, is_shown[number] ? line.size : 0);
        buffer_put(out, "\n", 1);
    }
    excerpt->is_shown = NULL;
}

static void put_source(struct json *json, struct excerpt excerpt, const struct site_table *sites,
                       size_t *room, struct source_counts *counts)
{
    enum source_status status =
        source_file_read(sites->capture, excerpt.file->path, &excerpt.source);
    cleanup(buffer_deinit) struct buffer text = {0};
    excerpt.is_changed = status == SOURCE_CHANGED;
    if (status == SOURCE_FOUND)
        put_excerpt(&excerpt, sites, &text);
    source_file_deinit(&excerpt.source);
    counts->forbidden += status == SOURCE_FORBIDDEN;
    counts->too_large += status == SOURCE_TOO_LARGE || text.size > *room;
    if (text.size > *room || (!text.size && !excerpt.is_changed))
        return;
    *room -= text.size;
    counts->shown += text.size > 0;
    json_begin_object(json, NULL);
    json_str(json, "path", excerpt.file->path);
    json_str(json, "text", buffer_str(&text));
    json_bool(json, "changed", excerpt.is_changed);
    json_end_object(json);
}

struct source_counts page_put_sources(struct json *json, const struct site_table *sites,
                                      const uint64_t *site_ns, bool is_trace)
{
    VECTOR(struct timed_file) files = {0};
    vector_reserve(&files, 1);
    cleanup(intern_deinit) struct intern_table paths = {0};
    for (site_id id = 1; id < sites->sites.size; id++) {
        const struct site *site = site_get(sites, id);
        if (!site_ns[id] || !site->file.size)
            continue;
        uint32_t number = intern(&paths, site->file, NULL);
        if (number > files.size)
            vector_push(&files, (struct timed_file){.path = site->file});
        struct timed_file *file = &files.data[number - 1];
        file->ns += site_ns[id];
        vector_push(&file->sites, (struct timed_site){site->function, site->line});
    }
    vector_sort(&files, compare_files);

    size_t room = MAX_TOTAL_SIZE;
    struct source_counts counts = {0};
    json_begin_array(json, "sources");
    vector_for_each(file, &files) {
        vector_sort(&file->sites, compare_sites);
        put_source(json, (struct excerpt){file, .is_trace = is_trace}, sites, &room, &counts);
        vector_deinit(&file->sites);
    }
    json_end_array(json);
    vector_deinit(&files);
    return counts;
}
