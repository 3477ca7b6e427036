/*
 * What a view calls frames. A capture has a frame for each address and line; here those merge into
 * sites (a function at a line), and sites into functions. Ids count from 1.
 *
 * A function is its name, the whole path of its file or module, and its first line. Short paths are
 * only for display, and no two of a capture look alike.
 */
#pragma once

#include "analysis/source/source_path.h"
#include "analysis/view_options.h"
#include "base/intern.h"
#include "base/text/json.h"
#include "capture/read/reader.h"

typedef uint32_t function_id;
typedef uint32_t site_id;

/* A frame's kind as colours tell it: the interpreter apart from other native code. */
enum category {
    CATEGORY_PYTHON,
    CATEGORY_INTERPRETER,
    CATEGORY_NATIVE,
    CATEGORY_JIT,
    CATEGORY_KERNEL,
    CATEGORY_GAP,    /* also for rows that a view makes up, such as [no visible frames] */
    CATEGORY_THREAD, /* the root of a stack, with --threads */
    CATEGORY_LABEL,
    CATEGORY_COUNT,
};

/* Unknown strings are empty. All are followed by a NUL. */
struct function {
    enum category category;
    struct str name;
    struct str long_name; /* if `name` is a short form of it: see short_name.h */
    struct str module;    /* the end of its path; mostly the base name */
    const char *origin;   /* see frame_origin */
    struct str file;
    struct str shown_file; /* shortened, unless the view has full file names */
    uint32_t first_line;
};

struct site {
    function_id function;
    struct str file, shown_file; /* native code may have lines from several files */
    uint32_t line;               /* 0 if unknown or not wanted */
    bool inlined;
    bool is_own; /* see own_code.h; the view sets it */
};

struct site_table {
    const struct capture *capture;
    const struct view_options *options;
    VECTOR(struct function) functions;
    VECTOR(struct site) sites;

    struct intern_table function_keys, site_keys, made_up_names;
    VECTOR(struct short_path) paths;
    struct map path_numbers; /* string id -> its index in `paths`, plus 1 */
    struct map
        first_lines; /* of native code: name << 32 | module's path -> the only one, or UINT64_MAX */
};

void site_table_init(struct site_table *table, const struct capture *capture,
                     const struct view_options *options);

/* Accepts a zeroed table. */
void site_table_deinit(struct site_table *table);

/* These find or add a site, which moves sites and functions in memory. */
site_id site_of_frame(struct site_table *table, const struct capture_frame *frame);
site_id site_of_thread(struct site_table *table, thread_id id);
site_id site_of_process(struct site_table *table, process_id id);
site_id site_of_label(struct site_table *table, const char *key, string_id value);
site_id site_of_gap(struct site_table *table, const char *name);

static inline const struct site *site_get(const struct site_table *table, site_id id)
{
    return &table->sites.data[id];
}

static inline const struct function *site_function(const struct site_table *table, site_id id)
{
    return &table->functions.data[site_get(table, id)->function];
}

/* For JSON and for comparisons. */
static inline struct str function_whole_name(const struct function *function)
{
    return function->long_name.size ? function->long_name : function->name;
}

/* The module of native code, or else the file: the part of a function's identity that is a path. */
static inline struct short_path function_path(const struct function *function)
{
    if (function->module.size)
        return (struct short_path){str_from(function->origin), function->module};
    return (struct short_path){function->file, function->shown_file};
}

/* Appends "file:line", or else the module, or nothing. Not escaped. */
void site_put_location(const struct site_table *table, site_id id, struct buffer *out);

/* Appends "name (location)", or the name alone. Not escaped. */
void site_put_label(const struct site_table *table, site_id id, struct buffer *out);

/* "file" and "line", where they are known. */
void site_put_json_line(const struct site *site, struct json *json);

/* The members of a frame in JSON: "kind", "name" and those of its place that are known. */
void site_put_json(const struct site_table *table, site_id id, struct json *json);

/* For tables and legends: "python", "interpreter", ... */
const char *category_name(enum category category);

/* For JSON: a frame_kind_name, "thread" or "label". */
const char *category_kind_name(enum category category);
