#include "agent/sample/module.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/sample/arch.h"
#include "agent/sample/kernel.h"

/* The last chain of the last bucket in use ends with the last symbol. */
static size_t count_symbols(const uint32_t *gnu_hash)
{
    uint32_t bucket_count = gnu_hash[0], first = gnu_hash[1], last = 0;
    const uint32_t *buckets = gnu_hash + 4 + 2 * (size_t)gnu_hash[2];
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    while (last >= first && !(buckets[bucket_count + last - first] & 1))
        last++;
    return last + 1;
}

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, uint32_t type,
                                      const void *inside)
{
    for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        if (each->p_type == type &&
            (!inside || (uintptr_t)inside - info->dlpi_addr - each->p_vaddr < each->p_memsz))
            return each;
    }
    return NULL;
}

struct module module_read(const struct dl_phdr_info *info)
{
    const char *slash = strrchr(info->dlpi_name, '/');
    struct module module = {info, .name = slash ? slash + 1 : info->dlpi_name};
    const Elf64_Phdr *segment = find_segment(info, PT_DYNAMIC, NULL);
    for (const Elf64_Dyn *entry = segment ? (void *)(info->dlpi_addr + segment->p_vaddr) : NULL;
         entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has relocated the addresses, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_val;
        void *address = (void *)(value < info->dlpi_addr ? value + info->dlpi_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            module.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            module.strings = address;
        else if (entry->d_tag == DT_GNU_HASH)
            module.symbol_count = count_symbols(address);
        else if (entry->d_tag == DT_HASH)
            module.symbol_count = ((const uint32_t *)address)[1];
        else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
            module.relocations[entry->d_tag == DT_RELA].items = address;
        else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
            module.relocations[entry->d_tag == DT_RELASZ].size = value;
    }
    return module;
}

bool module_is_own(const struct dl_phdr_info *info)
{
    return find_segment(info, PT_LOAD, (const void *)module_is_own);
}

void *vdso_find(const char *ending)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    struct dl_phdr_info info = {.dlpi_name = "",
                                .dlpi_phdr = (const void *)((uintptr_t)header + header->e_phoff),
                                .dlpi_phnum = header->e_phnum};
    const Elf64_Phdr *code = find_segment(&info, PT_LOAD, NULL);
    if (!code || code->p_vaddr) /* Linux links it at 0 */
        return NULL;
    info.dlpi_addr = (uintptr_t)header;
    struct module module = module_read(&info);
    for (size_t i = 0; module.symbols && i < module.symbol_count; i++) {
        const char *name = module.strings + module.symbols[i].st_name;
        size_t start = strlen(name) - strlen(ending);
        if (is_defined_function(&module.symbols[i]) && start <= strlen(name) &&
            strcmp(name + start, ending) == 0)
            return (void *)(info.dlpi_addr + module.symbols[i].st_value);
    }
    return NULL;
}

struct visit {
    import_visitor *visitor;
    void *context;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct visit *visit = context;
    struct module module = module_is_own(info) ? (struct module){0} : module_read(info);
    for (int table = 0; table < 2 && module.symbols; table++) {
        if (!module.relocations[table].items)
            continue;
        for (size_t i = 0; i < module.relocations[table].size / sizeof(Elf64_Rela); i++) {
            const Elf64_Rela *relocation = &module.relocations[table].items[i];
            if (!arch_is_import(ELF64_R_TYPE(relocation->r_info)) ||
                relocation->r_offset % sizeof(uintptr_t))
                continue;
            const Elf64_Sym *symbol = &module.symbols[ELF64_R_SYM(relocation->r_info)];
            visit->visitor(&module, module.strings + symbol->st_name,
                           (uintptr_t *)(info->dlpi_addr + relocation->r_offset), visit->context);
        }
    }
    return 0;
}

void modules_visit_imports(import_visitor *visitor, void *context)
{
    dl_iterate_phdr(visit_module, &(struct visit){visitor, context});
}

int module_protection(const struct module *module, const uintptr_t *place)
{
    const struct dl_phdr_info *info = module->info;
    const Elf64_Phdr *segment = find_segment(info, PT_LOAD, place);
    const Elf64_Phdr *relro = find_segment(info, PT_GNU_RELRO, place);
    if (!segment)
        return PROT_NONE;
    uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)place & -size;
    /* The loader leaves a last, partial page of that segment writable. */
    bool is_sealed = relro && page + size <= info->dlpi_addr + relro->p_vaddr + relro->p_memsz;
    return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
           (segment->p_flags & PF_W && !is_sealed ? PROT_WRITE : 0);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written atomically */
void module_store(uintptr_t *place, uintptr_t value, int protection)
{
    if (protection & PROT_WRITE) {
        __atomic_store_n(place, value, __ATOMIC_RELAXED);
        return;
    }
    /* A module that another thread is loading is not sealed yet, and must not be sealed early. */
    struct iovec local = {&value, sizeof value}, remote = {place, sizeof value};
    uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)place & -size;
    long tid = kernel_call(gettid);
    if (!protection || kernel_call(process_vm_writev, tid, &local, 1, &remote, 1) > 0 ||
        kernel_call(mprotect, page, size, protection | PROT_WRITE) < 0)
        return;
    __atomic_store_n(place, value, __ATOMIC_RELAXED);
    kernel_call(mprotect, page, size, protection);
}
