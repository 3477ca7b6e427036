#include "agent/sample/imports.h"

#include <string.h>

#include "agent/sample/module.h"

enum {
    WRAPPER_LIMIT = 64
};

struct wrappers {
    size_t count;
    struct wrapper {
        const char *name;
        uintptr_t function;
        uintptr_t originals[4]; /* libc has a function for each version of the symbol */
        size_t original_count;
    } items[WRAPPER_LIMIT];
};

static struct wrapper *find_wrapper(struct wrappers *wrappers, const char *name)
{
    for (size_t i = 0; i < wrappers->count; i++) {
        if (name[0] == wrappers->items[i].name[0] && strcmp(name, wrappers->items[i].name) == 0)
            return &wrappers->items[i];
    }
    return NULL;
}

static int list_wrappers(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct wrappers *wrappers = context;
    struct module module = module_is_own(info) ? module_read(info) : (struct module){0};
    for (size_t i = 0; module.symbols && i < module.symbol_count && wrappers->count < WRAPPER_LIMIT;
         i++) {
        const Elf64_Sym *symbol = &module.symbols[i];
        if (is_defined_function(symbol))
            wrappers->items[wrappers->count++] = (struct wrapper){
                module.strings + symbol->st_name, .function = info->dlpi_addr + symbol->st_value};
    }
    return 0;
}

/* The loader looks here for each import that it has yet to bind. */
static int change_exports(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct module module = module_read(info);
    if (strcmp(module.name, "libc.so.6") != 0 && strcmp(module.name, "libpthread.so.0") != 0 &&
        strcmp(module.name, "libdl.so.2") != 0)
        return 0;
    for (size_t i = 0; module.symbols && i < module.symbol_count; i++) {
        Elf64_Sym *symbol = &module.symbols[i];
        struct wrapper *wrapper = is_defined_function(symbol)
                                      ? find_wrapper(context, module.strings + symbol->st_name)
                                      : NULL;
        if (!wrapper || wrapper->original_count == sizeof wrapper->originals / sizeof(uintptr_t))
            continue;
        wrapper->originals[wrapper->original_count++] = info->dlpi_addr + symbol->st_value;
        module_store(&symbol->st_value, wrapper->function - info->dlpi_addr,
                     module_protection(&module, &symbol->st_value));
    }
    return 0;
}

/* An import that leads to another library's wrapper, or is not bound yet, stays as it is. */
static void change_import(const struct module *module, const char *name, uintptr_t *place,
                          void *context)
{
    const struct wrapper *wrapper = find_wrapper(context, name);
    for (size_t i = 0; wrapper && i < wrapper->original_count; i++) {
        if (*place == wrapper->originals[i])
            module_store(place, wrapper->function, module_protection(module, place));
    }
}

void imports_interpose(void)
{
    static struct wrappers wrappers;
    if (wrappers.count)
        return;
    dl_iterate_phdr(list_wrappers, &wrappers);
    dl_iterate_phdr(change_exports, &wrappers);
    modules_visit_imports(change_import, &wrappers);
}
