#include "naming/cython.h"

#include <sys/stat.h>

#include "base/cleanup.h"

enum {
    INSTALL_SECONDS = 600, /* an installer writes a wheel's files in any order */
};

void cython_module_init(struct cython_module *module, const struct module_identity *identity,
                        const struct symbol_table *symbols, const struct debug_search *search,
                        int binary_fd)
{
    *module =
        (struct cython_module){.path = identity->path, .root = identity->root, .search = search};
    struct stat status;
    module->built = fstat(binary_fd, &status) == 0 ? status.st_mtime : 0;
    cython_names_init(&module->names, identity->path, symbols);
}

void cython_module_deinit(struct cython_module *module)
{
    vector_for_each(source, &module->sources)
        cython_source_deinit(source);
    vector_deinit(&module->sources);
    intern_deinit(&module->c_paths);
    cython_names_deinit(&module->names);
    buffer_deinit(&module->name);
}

static bool is_c_file(const char *path)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"};
    for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
        if (ends_with(path, extensions[i]))
            return true;
    }
    return false;
}

/* Where the frame's function starts, or 0 if the file is not the one that was compiled. */
static uint32_t start_in(const struct cython_source *source, const struct named_frame *frame)
{
    /* The body of a prange becomes a function of its own, which starts nowhere. */
    uint32_t start =
        frame->first_line ? frame->first_line : cython_source_function_start(source, frame->line);
    return cython_source_defines(source, frame->name, start) ? start : 0;
}

/* The frame is the witness that the file is the one that was compiled. */
static bool try_source(struct cython_module *module, struct root root, const char *path,
                       const struct named_frame *frame, struct cython_source *source)
{
    if (!cython_source_load(source, root, path))
        return false;
    if (start_in(source, frame))
        return true;
    module->stale = true;
    cython_source_deinit(source);
    return false;
}

/* A file can be generated anew, from a source whose lines have moved, with no function moving. */
static bool is_newer(struct cython_module *module, const char *path, time_t allowed_seconds)
{
    auto_close int handle = root_find(module->root, path);
    struct stat status;
    bool newer = module->built && fstat(handle, &status) == 0 &&
                 status.st_mtime - allowed_seconds > module->built;
    module->stale |= newer;
    return newer;
}

/* Where it was compiled, beside the module, as wheels have it, or in the user's directories. */
static void find_source(struct cython_module *module, const struct named_frame *frame,
                        struct cython_source *source)
{
    const char *name = path_base(frame->file);
    auto_free char *beside =
        xasprintf("%.*s%s", (int)(path_base(module->path) - module->path), module->path, name);
    bool is_rewritten = is_newer(module, frame->file, 0);
    bool found = !is_rewritten && try_source(module, module->root, frame->file, frame, source);
    if (!found && !is_newer(module, beside, is_rewritten ? 0 : INSTALL_SECONDS))
        found = try_source(module, module->root, beside, frame, source);
    for (size_t i = 0; !found && i < module->search->user_count; i++) {
        auto_free char *path = xasprintf("%s/%s", module->search->directories.data[i], name);
        found = try_source(module, (struct root){0}, path, frame, source);
    }
}

static void map_lines(struct cython_module *module, struct named_frame *frame)
{
    bool added;
    uint32_t id = intern(&module->c_paths, str_from(frame->file), &added);
    if (added) {
        vector_push(&module->sources, (struct cython_source){0});
        find_source(module, frame, vector_last(&module->sources));
    }
    const struct cython_source *source = &module->sources.data[id - 1];
    uint32_t c_start = start_in(source, frame);
    if (!c_start) {
        module->stale |= source->path != NULL;
        if (!module->unmapped)
            module->unmapped = intern_get(&module->c_paths, id).data;
        return;
    }
    /* Outside its own text, a function's line is that of code which the compiler shared. */
    const struct cython_marker *start = cython_source_find(source, c_start);
    const struct cython_marker *marker =
        frame->line < c_start ? start : cython_source_find(source, frame->line);
    if (!marker)
        return;
    frame->file = marker->file;
    frame->line = frame->line ? marker->line : 0;
    frame->first_line = start && start->file == marker->file ? start->line : 0;
}

void cython_translate(struct cython_module *module, struct named_frame *frame)
{
    if (!starts_with(frame->name, "__pyx_") && !starts_with(frame->name, "__Pyx_"))
        return;
    unsigned wrapping;
    if (cython_demangle(&module->names, frame->name, &module->name, &wrapping)) {
        /* Slots come after all that was generated from the source, and have no line in it. */
        bool from_source = !starts_with(frame->name, "__pyx_tp_") && wrapping < 3;
        if (from_source && is_c_file(frame->file) && (frame->line || frame->first_line))
            map_lines(module, frame);
        frame->name = buffer_str(&module->name).data;
        frame->flags |= wrapping * FRAME_WRAPPING_UNIT;
        if (from_source)
            return;
    }
    /* Cython never takes back its last #line directive, so support code has false lines. */
    if (!is_c_file(frame->file))
        *frame = (struct named_frame){.name = frame->name, .file = "", .flags = frame->flags};
}

bool cython_put_verdict(const struct cython_module *module, struct buffer *answer)
{
    if (!module->unmapped)
        return false;
    auto_free char *problem = xasprintf(
        "shows lines of Cython's C, since %s %s", path_base(module->unmapped),
        module->stale ? "has changed since the build" : "is missing or has no source comments");
    answer_put_verdict(
        answer, &(struct module_verdict){SYMBOLS_LINES, problem,
                                         "name its directory with --debug-dir, or build with "
                                         "'cython --line-directives'"});
    return true;
}
