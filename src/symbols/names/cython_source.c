#include "symbols/names/cython_source.h"

#include <ctype.h>

#include "abi/search.h"
#include "base/cleanup.h"
#include "base/files/file.h"

enum {
    SOURCE_SIZE_LIMIT = 256 << 20,
    FILE_LIMIT = 4096,
};

/* Cython names a file from the root of its package. The source mostly lies beside the C file. */
static char *full_path(const struct cython_source *source, const char *name)
{
    int directory_size = (int)(path_base(source->path) - source->path);
    char *beside = xasprintf("%.*s%s", directory_size, source->path, path_base(name));
    bool same_directory = !strchr(name, '/') || ends_with(beside, name);
    auto_close int handle = same_directory ? root_find(source->root, beside) : -1;
    if (handle >= 0)
        return beside;
    free(beside);
    return xstrdup(name);
}

/* `files` holds pairs: a name as written, and its full path. */
static const char *intern_file(struct cython_source *source, const char *name)
{
    for (size_t i = 0; i < source->files.size; i += 2) {
        if (strcmp(source->files.data[i], name) == 0)
            return source->files.data[i + 1];
    }
    if (source->files.size / 2 == FILE_LIMIT)
        return NULL;
    vector_push(&source->files, xstrdup(name));
    vector_push(&source->files, full_path(source, name));
    return *vector_last(&source->files);
}

/* A marker is a comment whose first line is "FILE":LINE and nothing else. */
static void read_marker(struct cython_source *source, char *text)
{
    text += strspn(text, " ");
    char *quote = starts_with(text, "/* \"") ? strrchr(text, '"') : NULL, *end;
    if (!quote || quote < text + 4 || quote[1] != ':')
        return;
    unsigned long line = strtoul(quote + 2, &end, 10);
    if (!line || line > UINT32_MAX || end[strspn(end, "\r")])
        return;
    *quote = '\0';
    const char *file = intern_file(source, text + 4);
    if (file) {
        vector_push(&source->markers,
                    (struct cython_marker){(uint32_t)source->lines.size, (uint32_t)line, file});
    }
}

bool cython_source_load(struct cython_source *source, struct root root, const char *path)
{
    auto_close int fd = root_open_regular(root, path);
    if (fd >= 0 && file_read_all(fd, SOURCE_SIZE_LIMIT, &source->text)) {
        source->path = xstrdup(path);
        source->root = root;
        buffer_str(&source->text);
        for (char *rest = (char *)source->text.data, *line; (line = strsep(&rest, "\n"));) {
            vector_push(&source->lines, line);
            read_marker(source, line);
        }
    }
    if (!source->markers.size)
        cython_source_deinit(source);
    return source->markers.size;
}

void cython_source_deinit(struct cython_source *source)
{
    vector_for_each(file, &source->files)
        free(*file);
    vector_deinit(&source->files);
    vector_deinit(&source->markers);
    vector_deinit(&source->lines);
    buffer_deinit(&source->text);
    free(source->path);
    source->path = NULL;
}

uint32_t cython_source_function_start(const struct cython_source *source, uint32_t c_line)
{
    for (c_line = c_line <= source->lines.size ? c_line : 0; c_line > 0; c_line--) {
        const char *line = source->lines.data[c_line - 1];
        if (isalpha((unsigned char)*line) && strstr(line, ") {"))
            break;
    }
    return c_line;
}

bool cython_source_defines(const struct cython_source *source, const char *symbol, uint32_t c_line)
{
    return c_line && c_line <= source->lines.size && strstr(source->lines.data[c_line - 1], symbol);
}

const struct cython_marker *cython_source_find(const struct cython_source *source, uint32_t c_line)
{
    size_t after =
        partition_point(i, source->markers.size, source->markers.data[i].c_line <= c_line);
    return after ? &source->markers.data[after - 1] : NULL;
}
