/* Reads a loaded module's dynamic symbols and imports, and changes them while threads run. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* What a module's dynamic section says. */
struct module {
    const struct dl_phdr_info *info;
    Elf64_Sym *symbols;
    size_t symbol_count;
    const char *strings, *name;
    struct {
        const Elf64_Rela *items;
        size_t size;
    } relocations[2];
};

struct module module_read(const struct dl_phdr_info *info);

/* Whether it is this library. */
bool module_is_own(const struct dl_phdr_info *info);

static inline bool is_defined_function(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

/* The function of the kernel's vDSO whose name ends so, as prefixes vary; or NULL. */
void *vdso_find(const char *ending);

typedef void import_visitor(const struct module *module, const char *name, uintptr_t *place,
                            void *context);

/* Visits each place of the other modules where the loader puts the address of a symbol. */
void modules_visit_imports(import_visitor *visitor, void *context);

/* What a place of the module has once the loader is done with it. PROT_NONE if it is outside. */
int module_protection(const struct module *module, const uintptr_t *place);

/* Writes the word, also to a read-only page, and leaves that as it was. */
void module_store(uintptr_t *place, uintptr_t value, int protection);
