#include "analysis/own_code.h"

#include "analysis/source/source_path.h"
#include "base/cleanup.h"
#include "base/text/command_line.h"

/* "app.db" is also the directory app/db, and the files app/db.py and app/db.abi3.so. */
static void add_globs(struct own_code *own, const char *pattern)
{
    char *as_path = xstrdup(pattern);
    for (char *dot = as_path; (dot = strchr(dot, '.'));)
        *dot = '/';
    char *plain = xstrdup(starts_with(pattern, "./") ? pattern + 2 : pattern);
    if (ends_with(plain, "/"))
        plain[strlen(plain) - 1] = '\0';
    vector_push(&own->globs, plain);
    vector_push(&own->globs, xasprintf("%s.*", as_path));
    vector_push(&own->globs, as_path);
}

static bool is_chosen(const struct own_code *own, const char *path)
{
    vector_for_each(glob, &own->globs) {
        for (const char *tail = path; tail; tail = (tail = strchr(tail, '/')) ? tail + 1 : NULL) {
            if (fnmatch(*glob, tail, FNM_LEADING_DIR) == 0)
                return true;
        }
    }
    return false;
}

/* "json" for json/tool.py, json.py and json.tool. */
static struct str top_name(struct str name)
{
    name = str_next_piece(&name, '/');
    return str_next_piece(&name, '.');
}

/* A package may keep its code in a private twin, as pytest does in _pytest. */
static void add_tool(struct own_code *own, struct str module)
{
    if (!module.size)
        return;
    struct str top = top_name(module);
    auto_free char *twin = xasprintf("_%.*s", (int)top.size, top.data);
    intern(&own->tools, top, NULL);
    intern_text(&own->tools, twin);
}

static void find_tools(struct own_code *own)
{
    const struct capture *capture = own->capture;
    bool is_first = true;
    vector_for_each(process, &capture->processes) {
        struct command_head head = command_line_head(capture_string(capture, process->command));
        if (str_equal(head.option, str_from("-m")))
            add_tool(own, head.script);
        /* Later ones are the workers of multiprocessing, and the like. */
        own->runs_string |= is_first && str_equal(head.option, str_from("-c"));
        is_first &= !process->python_version;
    }
    vector_for_each(source, &capture->sources)
        add_tool(own, capture_string(capture, source->entry_module));
}

/* Without a record, a script with no extension in a bin directory is taken for a console script. */
static bool is_installed(const struct capture *capture, struct str file)
{
    const struct capture_source *source = capture_find_source(capture, file);
    if (source_path_is_in_library(file) ||
        (strstr(file.data, "/python3") && strstr(file.data, ".zip/")))
        return true;
    if (source) {
        return source->is_installed || source->entry_module ||
               source_path_is_in_library(capture_string(capture, source->path));
    }
    return strstr(file.data, "/bin/") && !ends_with(file.data, ".py");
}

static bool is_own_python(const struct own_code *own, struct str file)
{
    if (!file.size)
        return false;
    if (file.data[0] == '<') {
        return starts_with(file.data, "<stdin") || starts_with(file.data, "<ipython-input-") ||
               starts_with(file.data, "<python-input-") || starts_with(file.data, "<console>") ||
               (own->runs_string && starts_with(file.data, "<string>"));
    }
    return !is_installed(own->capture, file) ||
           intern_find(&own->tools, top_name(source_path_in_package(own->capture, file)));
}

static bool is_below_any(const struct intern_table *directories, const char *path)
{
    vector_for_each(directory, &directories->items) {
        if (starts_with(path, directory->data))
            return true;
    }
    return false;
}

/* What compilers inline into the user's functions. */
static bool is_borrowed_source(struct str file)
{
    static const char *const places[] = {
        "/usr/include/",    "/usr/local/include/", "/include/c++/",
        "/lib/gcc/",        "/lib/clang/",         "/sysroot/",
        "include/python3",  "/pybind11/",          "/nanobind/",
        "/rustc/",          "/rust/deps/",         "/.cargo/",
        "/cargo/registry/", "/.rustup/",
    };
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (strstr(file.data, places[i]))
            return true;
    }
    return file.data[0] == '<' || source_path_is_in_library(file);
}

static bool is_system_module(const struct own_code *own, const struct capture_module *module)
{
    static const char *const places[] = {
        "/lib", "/usr/lib", "/usr/local/lib", "/usr/bin/", "/bin/", "/nix/store/", "["};
    struct str path = capture_string(own->capture, module->path);
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (starts_with(path.data, places[i]))
            return true;
    }
    return source_path_is_in_library(path) || is_below_any(&own->prefixes, path.data);
}

bool own_code_has_module(const struct own_code *own, const struct capture_module *module)
{
    const char *path = capture_string(own->capture, module->path).data;
    return !(module->flags & MODULE_INTERPRETER) && !starts_with(path_base(path), "libpyweft-") &&
           (is_chosen(own, path) || !is_system_module(own, module));
}

/* An extension that is installed is still the user's if it was built beside their Python code. */
static bool is_own_native(const struct own_code *own, const struct capture_module *module,
                          struct str file)
{
    return !is_borrowed_source(file) &&
           (own_code_has_module(own, module) ||
            (source_path_is_in_library(capture_string(own->capture, module->path)) &&
             is_below_any(&own->projects, file.data)));
}

/* /opt/conda/lib/ and /opt/conda/bin/, for an interpreter in either. */
static void add_prefixes(struct own_code *own, const char *interpreter)
{
    const char *end = path_base(interpreter) -
                      MIN(strlen("bin/"), (size_t)(path_base(interpreter) - interpreter));
    if (!starts_with(end, "bin/") && !starts_with(end, "lib/"))
        return;
    auto_free char *lib = xasprintf("%.*slib/", (int)(end - interpreter), interpreter);
    auto_free char *bin = xasprintf("%.*sbin/", (int)(end - interpreter), interpreter);
    intern_text(&own->prefixes, lib);
    intern_text(&own->prefixes, bin);
}

static void find_directories(struct own_code *own)
{
    const struct capture *capture = own->capture;
    vector_for_each(module, &capture->modules) {
        if (module->flags & MODULE_INTERPRETER)
            add_prefixes(own, capture_string(capture, module->path).data);
    }
    vector_for_each(source, &capture->sources) {
        struct str file = capture_string(capture, source->file);
        size_t size = file.size - source_path_in_package(capture, file).size;
        if (size > strlen("/tmp/") && !is_installed(capture, file))
            intern(&own->projects, (struct str){file.data, size}, NULL);
    }
}

void own_code_init(struct own_code *own, const struct capture *capture,
                   const struct view_options *options)
{
    *own = (struct own_code){.capture = capture};
    vector_for_each(pattern, &options->own.patterns)
        add_globs(own, pattern->name);
    find_tools(own);
    find_directories(own);
}

void own_code_deinit(struct own_code *own)
{
    vector_for_each(glob, &own->globs)
        free(*glob);
    vector_deinit(&own->globs);
    intern_deinit(&own->tools);
    intern_deinit(&own->projects);
    intern_deinit(&own->prefixes);
    map_deinit(&own->verdicts);
}

static bool is_own_file(const struct own_code *own, const struct capture_frame *frame)
{
    struct str file = capture_string(own->capture, frame->file);
    if (is_chosen(own, file.data))
        return true;
    /* Numba's code has the lines of the Python file that it was compiled from. */
    if (frame->kind == FRAME_PYTHON || ends_with(file.data, ".py"))
        return is_own_python(own, file);
    return is_own_native(own, &own->capture->modules.data[frame->module], file);
}

bool own_code_has(struct own_code *own, const struct capture_frame *frame)
{
    if (frame->kind != FRAME_PYTHON && !(frame->module && frame->file && frame->line))
        return false;
    uint64_t key = (uint64_t)frame->module << 32 | frame->file;
    uint64_t verdict = map_get(&own->verdicts, key);
    if (!verdict)
        map_put(&own->verdicts, key, verdict = 1 + is_own_file(own, frame));
    return verdict == 2;
}

bool own_pattern_is_used(const struct capture *capture, const char *pattern)
{
    cleanup(own_code_deinit) struct own_code own = {0};
    add_globs(&own, pattern);
    vector_for_each(frame, &capture->frames) {
        if (is_chosen(&own, capture_string(capture, frame->file).data) ||
            is_chosen(&own,
                      capture_string(capture, capture->modules.data[frame->module].path).data))
            return true;
    }
    return false;
}
