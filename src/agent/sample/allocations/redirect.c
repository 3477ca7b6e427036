#include "agent/sample/allocations/redirect.h"

#include <string.h>
#include <sys/uio.h>

#include "agent/sample/kernel.h"

enum {
    CHANGE_LIMIT = 1 << 16 /* of those that can be undone; a module has a few */
};

struct request {
    struct definition *definitions;
    void *const *hooks;
    size_t count;
};

static struct change {
    uintptr_t *place, before, after;
    int protection;
} changes[CHANGE_LIMIT];
static size_t change_count;

static struct definition *find_by_name(const struct request *request, const struct module *module,
                                       const Elf64_Sym *symbol)
{
    const char *name = module->strings + symbol->st_name;
    for (size_t i = 0; is_defined_function(symbol) && i < request->count; i++) {
        const char *wanted = request->definitions[i].name;
        if (name[0] == wanted[0] && strcmp(name, wanted) == 0)
            return &request->definitions[i];
    }
    return NULL;
}

static void set_extent(struct definition *definition, const struct dl_phdr_info *info)
{
    for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        if (each->p_type != PT_LOAD)
            continue;
        uintptr_t start = info->dlpi_addr + each->p_vaddr;
        definition->start = definition->size ? definition->start : start;
        definition->size = start + each->p_memsz - definition->start;
    }
}

static int search_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct module module = module_read(info);
    for (size_t i = 0; module.symbols && i < module.symbol_count; i++) {
        struct definition *definition = find_by_name(context, &module, &module.symbols[i]);
        if (definition && !definition->function) {
            definition->function = (void *)(info->dlpi_addr + module.symbols[i].st_value);
            set_extent(definition, info);
        }
    }
    /* Whatever replaces a function of libc comes before it. */
    const struct request *request = context;
    return strcmp(module.name, "libc.so.6") == 0 && request->definitions[0].function;
}

void definitions_find(struct definition *definitions, size_t count)
{
    dl_iterate_phdr(search_module, &(struct request){definitions, .count = count});
}

void redirect_pointer(const struct module *module, uintptr_t *place, uintptr_t value)
{
    int protection = module_protection(module, place);
    if (change_count < CHANGE_LIMIT)
        changes[change_count++] = (struct change){place, *place, value, protection};
    module_store(place, value, protection);
}

static int change_exports(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct request *request = context;
    struct module module = module_read(info);
    for (size_t i = 0; module.symbols && i < module.symbol_count; i++) {
        Elf64_Sym *symbol = &module.symbols[i];
        const struct definition *definition = find_by_name(request, &module, symbol);
        void *hook = definition ? request->hooks[definition - request->definitions] : NULL;
        if (hook && (uintptr_t)definition->function == info->dlpi_addr + symbol->st_value)
            redirect_pointer(&module, &symbol->st_value, (uintptr_t)hook - info->dlpi_addr);
    }
    return strcmp(module.name, "libc.so.6") == 0;
}

/* By the address, so that aliases are covered, and what is bound to another allocator is not. */
static void change_import(const struct module *module, const char *name, uintptr_t *place,
                          void *context)
{
    (void)name;
    const struct request *request = context;
    for (size_t i = 0; i < request->count; i++) {
        if (request->hooks[i] && *place == (uintptr_t)request->definitions[i].function)
            redirect_pointer(module, place, (uintptr_t)request->hooks[i]);
    }
}

/* Exports go first, so that nothing that is bound meanwhile escapes. */
void redirect(const struct definition *definitions, void *const *hooks, size_t count)
{
    struct request request = {(struct definition *)definitions, hooks, count};
    dl_iterate_phdr(change_exports, &request);
    modules_visit_imports(change_import, &request);
}

/*
 * This runs inside an allocation, where waiting for the loader's lock could deadlock. So it goes by
 * the list of changes, and the kernel tells whether their modules are still there.
 */
void redirect_undo(void)
{
    long pid = kernel_call(gettid);
    while (change_count) {
        const struct change *change = &changes[--change_count];
        uintptr_t value = 0;
        struct iovec local = {&value, sizeof value}, remote = {change->place, sizeof value};
        kernel_call(process_vm_readv, pid, &local, 1, &remote, 1);
        if (value == change->after)
            module_store(change->place, change->before, change->protection);
    }
}
