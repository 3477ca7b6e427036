#include "agent/python/hidden.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "agent/python/python.h"

enum {
    /* CPython has about twice as much code. Smaller modules are not worth a question to pyweft. */
    LEAST_CODE_SIZE = 1200 << 10,
};

struct candidate {
    uintptr_t wanted; /* an address in it, or 0 */
    uintptr_t above;
    uintptr_t code; /* the lowest above that, or 0 */
};

static int consider(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct candidate *candidate = context;
    for (size_t i = 0; i < module->dlpi_phnum && !strstr(module->dlpi_name, "/libc.so"); i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_filesz >= LEAST_CODE_SIZE && start > candidate->above &&
            (!candidate->code || start < candidate->code) &&
            (!candidate->wanted || candidate->wanted - start < segment->p_filesz))
            candidate->code = start;
    }
    return 0;
}

bool python_find_hidden(struct agent_thread *thread, uintptr_t address)
{
    struct candidate candidate = {.wanted = address};
    /* One at a time, since the loader's lock must not be held while pyweft answers. */
    do {
        candidate = (struct candidate){address, .above = candidate.code};
        dl_iterate_phdr(consider, &candidate);
    } while (candidate.code && !python_find_by_tables(thread, candidate.code));

    Dl_info info;
    if (candidate.code && dladdr(python.api.is_initialized, &info) &&
        !dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD))
        dlerror(); /* the program itself needs no handle */
    return candidate.code;
}
