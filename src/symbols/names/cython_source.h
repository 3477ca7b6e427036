/* From a line of Cython's generated C to the source line, by the comments that it writes. */
#pragma once

#include "base/buffer.h"
#include "base/files/root.h"
#include "base/map.h"
#include "base/vector.h"

struct cython_marker {
    uint32_t c_line, line;
    const char *file;
};

/* A zeroed one is empty. */
struct cython_source {
    char *path;
    struct root root;
    struct buffer text;
    VECTOR(const char *) lines;
    VECTOR(struct cython_marker) markers;
    VECTOR(char *) files;
};

/* False, leaving it empty, if `path` is unreadable or has no such comments. */
bool cython_source_load(struct cython_source *source, struct root root, const char *path);
void cython_source_deinit(struct cython_source *source);

/* Where the C function around `c_line` starts, or 0. */
uint32_t cython_source_function_start(const struct cython_source *source, uint32_t c_line);

/*
 * Whether the C function `symbol` starts at `c_line`, as the debug information says it does.
 * If not, the file was generated anew since the build, and its lines mean nothing.
 */
bool cython_source_defines(const struct cython_source *source, const char *symbol, uint32_t c_line);

/* The source line from which `c_line` was generated, or NULL. */
const struct cython_marker *cython_source_find(const struct cython_source *source, uint32_t c_line);
