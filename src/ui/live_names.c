#include "ui/live_names.h"

#include "base/cleanup.h"
#include "symbols/names/cython_name.h"
#include "symbols/names/demangle.h"
#include "symbols/names/readable.h"
#include "symbols/search/debug_search.h"
#include "symbols/tables/python_tables.h"

void live_names_deinit(struct live_names *names)
{
    map_for_each(entry, &names->cython_modules)
        cython_names_deinit(entry->pointer);
    map_deinit_and_free(&names->cython_modules);
    map_for_each(entry, &names->tables)
        table_names_deinit(entry->pointer);
    map_deinit_and_free(&names->tables);
}

static bool open_if_right(struct root root, const char *path, const struct module_identity *module,
                          struct elf_file *file)
{
    int fd = root_open_regular(root, path);
    if (fd < 0)
        return false;
    struct error *error = elf_file_open(fd, path, file);
    bool is_right = !error && debug_is_binary(file, module);
    error_destroy(error);
    if (!is_right)
        elf_file_deinit(file);
    return is_right;
}

/* A capture does not say who maps a module, but new frames mostly come from a new process. */
static bool open_module(const struct capture *capture, module_id wanted, struct elf_file *file)
{
    const struct capture_module *recorded = &capture->modules.data[wanted];
    const struct module_identity *module = &(struct module_identity){
        .path = capture_string(capture, recorded->path).data,
        .build_id = capture_string(capture, recorded->build_id).data,
        .content_id = capture_string(capture, recorded->content_id).data,
    };
    for (size_t id = capture->processes.size; --id > 0;) {
        cleanup(root_deinit) struct root root =
            root_of_process((pid_t)capture->processes.data[id].pid);
        const char *inner = root_inner_path(root, module->path);
        if (open_if_right(root, inner, module, file) ||
            (inner != module->path && open_if_right(root, module->path, module, file)))
            return true;
    }
    return open_if_right((struct root){0}, module->path, module, file);
}

/* Has no symbols if the module's file cannot be found. */
static const struct cython_names *cython_names_of(struct live_names *names,
                                                  const struct capture *capture, module_id id)
{
    struct cython_names *known = map_get_pointer(&names->cython_modules, id);
    if (known)
        return known;
    cleanup(elf_file_deinit) struct elf_file file = {0};
    cleanup(symbol_table_deinit) struct symbol_table symbols = {0};
    if (open_module(capture, id, &file))
        symbol_table_load(&symbols, &file);
    known = xmalloc(sizeof *known);
    cython_names_init(known, capture_string(capture, capture->modules.data[id].path).data,
                      &symbols);
    map_put_pointer(&names->cython_modules, id, known);
    return known;
}

static void translate(struct live_names *names, struct capture *capture,
                      const struct capture_frame *frame)
{
    cleanup(buffer_deinit) struct buffer plain = {0};
    cleanup(buffer_deinit) struct buffer python = {0};
    bool is_changed = demangle(capture_string(capture, frame->name).data, &plain);
    if (starts_with(buffer_str(&plain).data, "__pyx_")) {
        const struct cython_names *cython = cython_names_of(names, capture, frame->module);
        if (cython->symbols.size &&
            cython_demangle(cython, buffer_str(&plain).data, &python, &(unsigned){0})) {
            capture_replace_string(capture, frame->name, buffer_str(&python));
            return;
        }
    }
    if (readable_name(buffer_str(&plain).data, &python, &(bool){false}))
        capture_replace_string(capture, frame->name, buffer_str(&python));
    else if (is_changed)
        capture_replace_string(capture, frame->name, buffer_str(&plain));
}

static const struct table_names *tables_of(struct live_names *names, const struct capture *capture,
                                           module_id id)
{
    struct table_names *known = map_get_pointer(&names->tables, id);
    if (known)
        return known;
    known = xcalloc(1, sizeof *known);
    cleanup(elf_file_deinit) struct elf_file file = {0};
    if (open_module(capture, id, &file))
        python_tables_read(&file, known);
    map_put_pointer(&names->tables, id, known);
    return known;
}

/* The name ends with where the function starts, unless an earlier frame has had it replaced. */
static void recover_name(struct live_names *names, struct capture *capture,
                         struct capture_frame *frame)
{
    const char *offset = strrchr(capture_string(capture, frame->name).data, '+');
    const char *name = offset ? table_names_find(tables_of(names, capture, frame->module),
                                                 strtoull(offset + 1, NULL, 16))
                              : NULL;
    if (name)
        capture_replace_string(capture, frame->name, str_from(name));
    if (name || !offset)
        frame->flags &= ~(uint32_t)FRAME_UNNAMED;
}

void live_names_update(struct live_names *names, struct capture *capture)
{
    for (; names->frames_done < capture->frames.size; names->frames_done++) {
        struct capture_frame *frame = &capture->frames.data[names->frames_done];
        if (frame->kind == FRAME_NATIVE && (frame->flags & FRAME_UNNAMED))
            recover_name(names, capture, frame);
        else if (frame->kind == FRAME_NATIVE && frame->name)
            translate(names, capture, frame);
    }
}
