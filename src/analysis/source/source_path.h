/* Source paths as people know them. */
#pragma once

#include "capture/read/reader.h"

/* The end of a Python file's path, from its top package on: json/decoder.py. */
struct str source_path_in_package(const struct capture *capture, struct str path);

/* Appends the name that imports a Python file or an extension: json.decoder. */
void source_path_put_module(const struct capture *capture, struct str path, struct buffer *out);

/* The same for the end of such a path, such as json/decoder.py. */
void source_path_put_dotted(struct str tail, struct buffer *out);

/* Whether it is below site-packages or the standard library's directory. */
bool source_path_is_in_library(struct str path);

/* `tail`, which is an end of `path`, with one more directory in front if there is one. */
struct str source_path_lengthen(struct str path, struct str tail);

struct short_path {
    struct str whole, shown;
};

/* Lengthens each `shown` until only equal paths look alike. */
void source_paths_tell_apart(struct short_path *paths, size_t count);
