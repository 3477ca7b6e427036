#include "analysis/sites.h"

#include "analysis/describe.h"
#include "analysis/frame_filter.h"
#include "analysis/plumbing.h"
#include "analysis/short_name.h"
#include "base/cleanup.h"
#include "base/text/text.h"

static void add_path(struct site_table *table, string_id id, bool has_package)
{
    if (map_get(&table->path_numbers, id))
        return;
    struct str path = capture_string(table->capture, id);
    struct str shown =
        has_package ? source_path_in_package(table->capture, path) : str_after_last(path, '/');
    vector_push(&table->paths, (struct short_path){path, shown});
    map_put(&table->path_numbers, id, table->paths.size);
}

static struct str short_path(const struct site_table *table, string_id id)
{
    return table->paths.data[map_get(&table->path_numbers, id) - 1].shown;
}

static uint64_t native_name(const struct capture *capture, const struct capture_frame *frame)
{
    return (uint64_t)frame->name << 32 | capture->modules.data[frame->module].path;
}

/* Cython's wrappers have the name of the function that they wrap, and count as that. */
static uint32_t own_first_line(const struct capture_frame *frame)
{
    return frame->flags & FRAME_WRAPPING ? 0 : frame->first_line;
}

static void survey_frames(struct site_table *table)
{
    const struct capture *capture = table->capture;
    vector_for_each(frame, &capture->frames) {
        add_path(table, frame->file, frame->kind == FRAME_PYTHON || !frame->module);
        add_path(table, capture->modules.data[frame->module].path, false);
        uint64_t name = native_name(capture, frame), line = own_first_line(frame);
        if (frame->module && line) {
            uint64_t known = map_get(&table->first_lines, name);
            map_put(&table->first_lines, name, known && known != line ? UINT64_MAX : line);
        }
    }
    if (!table->options->like_py_spy)
        source_paths_tell_apart(table->paths.data, table->paths.size);
}

void site_table_init(struct site_table *table, const struct capture *capture,
                     const struct view_options *options)
{
    *table = (struct site_table){.capture = capture, .options = options};
    vector_push(&table->functions, (struct function){0});
    vector_push(&table->sites, (struct site){0});
    survey_frames(table);
}

void site_table_deinit(struct site_table *table)
{
    vector_deinit(&table->functions);
    vector_deinit(&table->sites);
    intern_deinit(&table->function_keys);
    intern_deinit(&table->site_keys);
    intern_deinit(&table->made_up_names);
    vector_deinit(&table->paths);
    map_deinit(&table->path_numbers);
    map_deinit(&table->first_lines);
}

static enum category categorize(const struct capture *capture, const struct capture_frame *frame)
{
    static const enum category by_kind[FRAME_KIND_COUNT] = {
        [FRAME_PYTHON] = CATEGORY_PYTHON, [FRAME_NATIVE] = CATEGORY_NATIVE,
        [FRAME_JIT] = CATEGORY_JIT,       [FRAME_KERNEL] = CATEGORY_KERNEL,
        [FRAME_GAP] = CATEGORY_GAP,
    };
    return frame_in_interpreter(capture, frame) ? CATEGORY_INTERPRETER : by_kind[frame->kind];
}

/*
 * Static functions and overloads share a name within a module, and their first lines tell them
 * apart. An address with no line belongs to the function of its name, if there is only one.
 */
static uint32_t native_first_line(const struct site_table *table, const struct capture_frame *frame)
{
    uint64_t line = map_get(&table->first_lines, native_name(table->capture, frame));
    return line == UINT64_MAX ? own_first_line(frame) : (uint32_t)line;
}

struct function_key {
    uint32_t category, name, origin, first_line;
    uint32_t made_up; /* `name` is an id of made_up_names */
};

struct site_key {
    uint32_t function, file, line, inlined;
};

static function_id add_function(struct site_table *table, struct function_key key,
                                const struct function *function)
{
    bool added;
    function_id id = intern(&table->function_keys, str_of(key), &added);
    if (added)
        vector_push(&table->functions, *function);
    else if (!table->functions.data[id].file.size) /* only some addresses may have a line */
        table->functions.data[id] = *function;
    return id;
}

static site_id add_site(struct site_table *table, string_id file, const struct site *site)
{
    struct site_key key = {site->function, file, site->line, site->inlined};
    bool added;
    site_id id = intern(&table->site_keys, str_of(key), &added);
    if (added)
        vector_push(&table->sites, *site);
    return id;
}

static struct str shown_name(struct site_table *table, const struct capture_frame *frame)
{
    struct str name = capture_string(table->capture, frame->name);
    if (frame->kind == FRAME_PYTHON && table->options->like_py_spy)
        return str_after_last(name, '.');
    cleanup(buffer_deinit) struct buffer text = {0};
    if (frame->kind == FRAME_PYTHON || table->options->full_filenames || !shorten_name(name, &text))
        return name;
    return intern_get(&table->made_up_names,
                      intern(&table->made_up_names, buffer_str(&text), NULL));
}

site_id site_of_frame(struct site_table *table, const struct capture_frame *frame)
{
    const struct capture *capture = table->capture;
    string_id module = capture->modules.data[frame->module].path;
    struct function function = {
        .category = categorize(capture, frame),
        .name = shown_name(table, frame),
        .module = short_path(table, module),
        .origin = frame_origin(capture, frame),
        .file = capture_string(capture, frame->file),
        .shown_file = table->options->full_filenames ? capture_string(capture, frame->file)
                                                     : short_path(table, frame->file),
        .first_line = frame->first_line,
    };
    if (function.name.data != capture_string(capture, frame->name).data)
        function.long_name = capture_string(capture, frame->name);
    struct function_key key = {function.category, frame->name, frame->file, frame->first_line,
                               false};
    if (frame->kind != FRAME_PYTHON && frame->module) {
        key.origin = module;
        key.first_line = native_first_line(table, frame);
    }

    struct site site = {
        .function = add_function(table, key, &function),
        .file = function.file,
        .shown_file = function.shown_file,
        .inlined = frame->flags & FRAME_INLINED,
    };
    if (!table->options->no_lines)
        site.line = table->options->first_lines ? frame->first_line : frame->line;
    return add_site(table, frame->file, &site);
}

static site_id made_up_site(struct site_table *table, enum category category, struct str name)
{
    uint32_t name_id = intern(&table->made_up_names, name, NULL);
    struct str empty = str_from("");
    struct function function = {
        .category = category,
        .name = intern_get(&table->made_up_names, name_id),
        .module = empty,
        .origin = "",
        .file = empty,
        .shown_file = empty,
    };
    struct function_key key = {.category = category, .name = name_id, .made_up = true};
    struct site site = {add_function(table, key, &function), empty, .shown_file = empty};
    return add_site(table, 0, &site);
}

site_id site_of_gap(struct site_table *table, const char *name)
{
    return made_up_site(table, CATEGORY_GAP, str_from(name));
}

/* In a capture, the main thread and those that Python has not named have the program's name. */
static const char *python_name(const struct capture *capture, const struct capture_thread *thread)
{
    uint32_t pid = capture->processes.data[thread->process].pid;
    if (thread->tid == pid)
        return "MainThread";
    vector_for_each(other, &capture->threads) {
        if (other->tid == pid && other->name == thread->name)
            return "";
    }
    return capture_string(capture, thread->name).data;
}

site_id site_of_thread(struct site_table *table, thread_id id)
{
    const struct capture_thread *thread = &table->capture->threads.data[id];
    cleanup(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "thread (%u)", thread->tid);
    const char *given = table->options->like_py_spy
                            ? python_name(table->capture, thread)
                            : capture_string(table->capture, thread->name).data;
    if (*given)
        buffer_printf(&name, ": %s", given);
    return made_up_site(table, CATEGORY_THREAD, buffer_str(&name));
}

site_id site_of_process(struct site_table *table, process_id id)
{
    cleanup(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "process %u:\"", table->capture->processes.data[id].pid);
    describe_words(table->capture, table->options, id, &name);
    text_put(&name, "\"");
    return made_up_site(table, CATEGORY_THREAD, buffer_str(&name));
}

site_id site_of_label(struct site_table *table, const char *key, string_id value)
{
    auto_free char *name = xasprintf("%s=%s", key, capture_string(table->capture, value).data);
    return made_up_site(table, CATEGORY_LABEL, str_from(name));
}

void site_put_location(const struct site_table *table, site_id id, struct buffer *out)
{
    const struct site *site = site_get(table, id);
    struct str place = site->file.size ? site->shown_file : site_function(table, id)->module;
    buffer_put(out, place.data, place.size);
    if (site->file.size && site->line) {
        text_put(out, ":");
        text_put_decimal(out, site->line);
    }
}

void site_put_label(const struct site_table *table, site_id id, struct buffer *out)
{
    const struct function *function = site_function(table, id);
    buffer_put(out, function->name.data, function->name.size);
    if (site_get(table, id)->file.size || function->module.size) {
        text_put(out, " (");
        site_put_location(table, id, out);
        text_put(out, ")");
    }
}

void site_put_json_line(const struct site *site, struct json *json)
{
    json_known_str(json, "file", site->file);
    json_known_uint(json, "line", site->line);
}

void site_put_json(const struct site_table *table, site_id id, struct json *json)
{
    const struct site *site = site_get(table, id);
    const struct function *function = site_function(table, id);
    json_string(json, "kind", category_kind_name(function->category));
    json_str(json, "name", function_whole_name(function));
    json_known_str(json, "module", function->module);
    site_put_json_line(site, json);
    json_flag(json, "inlined", site->inlined);
}

const char *category_name(enum category category)
{
    static const char *const names[CATEGORY_COUNT] = {
        [CATEGORY_PYTHON] = "python", [CATEGORY_INTERPRETER] = "interpreter",
        [CATEGORY_NATIVE] = "native", [CATEGORY_JIT] = "jit",
        [CATEGORY_KERNEL] = "kernel", [CATEGORY_GAP] = "gap",
        [CATEGORY_THREAD] = "thread", [CATEGORY_LABEL] = "label",
    };
    return names[category];
}

const char *category_kind_name(enum category category)
{
    return category_name(category == CATEGORY_INTERPRETER ? CATEGORY_NATIVE : category);
}
