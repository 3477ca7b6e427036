#include "agent/sample/allocations/builtins.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/sample/allocations/python_hooks.h"
#include "agent/sample/allocations/redirect.h"

enum {
    METH_NOARGS = 4
};

/* The start of a PyMethodDef, which is the same in every version. */
struct method {
    const char *name;
    uintptr_t function;
    uint64_t flags; /* with their padding */
};

static bool has_name(const struct module *module, const struct method *method, const char *name)
{
    const char *last = method->name + strlen(name);
    return (module_protection(module, (const void *)method->name) & PROT_READ) &&
           (module_protection(module, (const void *)last) & PROT_READ) &&
           strcmp(method->name, name) == 0;
}

/* The table of `sys` is among the last, so the search goes backwards. */
static struct method *find_method(const struct module *module, const Elf64_Phdr *segment,
                                  const char *name)
{
    uintptr_t start = module->info->dlpi_addr + segment->p_vaddr;
    for (uintptr_t at = (start + segment->p_filesz - sizeof(struct method)) & -sizeof(uintptr_t);
         at >= start; at -= sizeof(uintptr_t)) {
        struct method *method = (struct method *)at;
        if (method->flags == METH_NOARGS && python_hooks_cover((const void *)method->function) &&
            has_name(module, method, name))
            return method;
    }
    return NULL;
}

static int search_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct builtin *builtin = context;
    const struct module module = {.info = info};
    for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        bool is_data = each->p_type == PT_LOAD && (each->p_flags & PF_W) &&
                       python_hooks_cover((const void *)(info->dlpi_addr + each->p_vaddr));
        struct method *method = is_data ? find_method(&module, each, builtin->name) : NULL;
        if (!method || (builtin->original && method->function != (uintptr_t)builtin->original))
            continue;
        builtin->original = (builtin_function *)method->function;
        __atomic_thread_fence(__ATOMIC_RELEASE);
        redirect_pointer(&module, &method->function, (uintptr_t)builtin->wrapper);
        return 1;
    }
    return 0;
}

void builtin_wrap(struct builtin *builtin)
{
    dl_iterate_phdr(search_module, builtin);
}
