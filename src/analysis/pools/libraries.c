#include "analysis/pools/libraries.h"

#include "analysis/plumbing.h"
#include "base/cleanup.h"

static const char *const common_modules[] = {
    "libc.so*",    "libc-[0-9]*", "libpthread[.-]*", "libm[.-]*",  "libdl[.-]*",
    "librt[.-]*",  "ld-*",        "libgcc_s*",       "libstdc++*", "libc++*",
    "libpyweft-*", "python*",     "[[]vdso]",        NULL};

/* Wheels add a hash to these names, and some a prefix. */
static const char *const spinning_modules[] = {
    "libgomp*",           "libomp*",  "libiomp*", "libopenblas*",
    "libscipy_openblas*", "libblis*", "libtbb*",  NULL};

struct module_facts {
    library_set bit;
    bool is_library, spins;
};

static const char *module_path(const struct capture *capture, size_t id)
{
    return capture_string(capture, capture->modules.data[id].path).data;
}

static struct module_facts *examine_modules(const struct capture *capture)
{
    struct module_facts *modules = xcalloc(capture->modules.size, sizeof *modules);
    for (size_t id = 1; id < capture->modules.size; id++) {
        const char *name = path_base(module_path(capture, id));
        modules[id].is_library = !(capture->modules.data[id].flags & MODULE_INTERPRETER) &&
                                 !matches_any_glob(common_modules, name);
        modules[id].spins = matches_any_glob(spinning_modules, name);
    }
    return modules;
}

static enum stack_role role_below(const struct capture *capture, enum stack_role role,
                                  const struct capture_frame *frame, bool is_library)
{
    if (frame->kind == FRAME_PYTHON)
        return ROLE_CALLER;
    if (frame->kind == FRAME_GAP && strstr(capture_string(capture, frame->name).data, "Python"))
        return ROLE_UNKNOWN;
    if (role != ROLE_STARTING)
        return role;
    if (frame_in_interpreter(capture, frame))
        return ROLE_UNKNOWN;
    return is_library ? ROLE_WORKER : ROLE_STARTING;
}

/* All JIT code shares a bit, so that many processes need no more than one. */
static library_set assign_bit(struct intern_table *names, const char *name)
{
    uint32_t number = intern(names, str_from(starts_with(name, "[jit") ? "[jit]" : name), NULL);
    return number <= 64 ? (library_set)1 << (number - 1) : 0;
}

static bool find_roles(const struct capture *capture, struct module_facts *modules,
                       struct stack_libraries *stacks)
{
    cleanup(intern_deinit) struct intern_table names = {0};
    for (size_t id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        const struct capture_frame *frame = &capture->frames.data[stack.frame];
        struct module_facts *module = &modules[frame->module];
        /* Every thread uses the kernel, so that ties none to another. */
        bool is_library = module->is_library && frame->kind != FRAME_KERNEL;
        stacks[id].role =
            (uint8_t)role_below(capture, stacks[stack.parent].role, frame, is_library);
        if (stacks[id].role == ROLE_WORKER && is_library && !module->bit)
            module->bit = assign_bit(&names, module_path(capture, frame->module));
    }
    return names.items.size;
}

struct stack_libraries *find_stack_libraries(const struct capture *capture)
{
    auto_free struct module_facts *modules = examine_modules(capture);
    struct stack_libraries *stacks = xcalloc(capture->stacks.size, sizeof *stacks);
    if (!find_roles(capture, modules, stacks)) {
        free(stacks);
        return NULL;
    }
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        const struct stack_libraries *caller = &stacks[capture->stacks.data[id].parent];
        const struct capture_frame *frame = &capture->frames.data[capture->stacks.data[id].frame];
        struct stack_libraries *own = &stacks[id];
        if (frame->kind == FRAME_PYTHON) {
            own->hosts = caller->line ? caller->hosts : caller->inside;
            own->line = id;
        } else {
            own->hosts = caller->hosts;
            own->line = caller->line;
            own->inside = caller->inside | (modules[frame->module].bit & ~own->hosts);
            own->spins = caller->spins || modules[frame->module].spins;
        }
    }
    return stacks;
}
