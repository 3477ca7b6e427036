#include "symbols/dwarf/sections.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* Real DWARF shrinks about tenfold; this bounds what a forged header can make us allocate. */
enum {
    COMPRESSION_RATIO_LIMIT = 1000
};

/*
 * libdw unpacks every section that it knows when it opens a file, and it follows the link to a dwz
 * file without checking what it finds there. It skips a section that has no contents.
 */
static bool is_unwanted(const char *name)
{
    static const char *const names[] = {
        ".debug_aranges", ".debug_frame", ".debug_loc",      ".debug_loclists",
        ".debug_macinfo", ".debug_macro", ".debug_pubnames", ".gnu_debugaltlink",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

/* Over twice as fast as libelf, which also knows zstd only from 0.189, and if it was built to. */
static bool decompress(uint32_t type, const void *from, size_t from_size, void *to, size_t to_size)
{
    if (type == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(to, to_size, from, from_size) == to_size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool is_whole = type == ELFCOMPRESS_ZLIB && decompressor &&
                    libdeflate_zlib_decompress(decompressor, from, from_size, to, to_size, NULL) ==
                        LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_whole;
}

/* NULL if they are damaged. */
static void *contents_of(struct dwarf_sections *sections, size_t number,
                         const GElf_Chdr *compression, struct str packed)
{
    struct str known = disk_cache_map(&sections->cache, "section", number);
    vector_push(&sections->mapped, known);
    if (known.size == compression->ch_size)
        return (void *)known.data;
    void *contents = xmalloc(compression->ch_size);
    vector_push(&sections->unpacked, contents);
    if (!decompress(compression->ch_type, packed.data, packed.size, contents, compression->ch_size))
        return NULL;
    disk_cache_store(&sections->cache, "section", number,
                     (struct str){contents, compression->ch_size});
    return contents;
}

static bool unpack(struct dwarf_sections *sections, const struct elf_file *file, Elf_Scn *section,
                   const GElf_Chdr *compression, GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || data->d_size <= skipped || !compression->ch_size ||
        compression->ch_size / COMPRESSION_RATIO_LIMIT > data->d_size)
        return false;
    struct str packed = {(char *)data->d_buf + skipped, data->d_size - skipped};
    void *contents = contents_of(sections, elf_ndxscn(section), compression, packed);
    if (!contents)
        return false;
    data->d_buf = contents;
    data->d_size = compression->ch_size;
    data->d_type = ELF_T_BYTE;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section, header);
}

static bool prepare(struct dwarf_sections *sections, const struct elf_file *file, Elf_Scn *section,
                    const char *name, GElf_Shdr *header)
{
    if (is_unwanted(name) && !(sections->has_locations && starts_with(name, ".debug_loc"))) {
        header->sh_type = SHT_NOBITS;
        return gelf_update_shdr(section, header);
    }
    if (!starts_with(name, ".debug_") || !(header->sh_flags & SHF_COMPRESSED))
        return true;
    GElf_Chdr compression;
    return gelf_getchdr(section, &compression) &&
           unpack(sections, file, section, &compression, header);
}

static struct error *open_sections(const struct elf_file *file, const char *path,
                                   struct dwarf_sections *sections)
{
    size_t names;
    disk_cache_init(&sections->cache, file);
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return error_new("%s is damaged: %s", path, elf_errmsg(-1));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (name && !prepare(sections, file, section, name, &header))
            return error_new("the DWARF in %s is damaged: cannot unpack %s", path, name);
    }
    sections->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!sections->dwarf)
        return error_new("the DWARF in %s is damaged: %s", path, dwarf_errmsg(-1));
    return NULL;
}

struct error *dwarf_sections_open(const struct elf_file *file, const char *path,
                                  struct dwarf_sections *sections)
{
    *sections = (struct dwarf_sections){0};
    return open_sections(file, path, sections);
}

struct error *dwarf_sections_open_with_locations(const struct elf_file *file, const char *path,
                                                 struct dwarf_sections *sections)
{
    *sections = (struct dwarf_sections){.has_locations = true};
    return open_sections(file, path, sections);
}

/* Only whole pages inside sections: those with the headers have been written to. */
static void release_pages(Elf *elf)
{
    size_t size, page = (size_t)sysconf(_SC_PAGESIZE);
    char *mapping = elf_rawfile(elf, &size);
    for (Elf_Scn *section = NULL; mapping && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        size_t offset = data ? (uintptr_t)data->d_buf - (uintptr_t)mapping : size;
        if (offset >= size || data->d_size > size - offset)
            continue; /* it was unpacked */
        size_t start = (offset + page - 1) / page * page,
               end = (offset + data->d_size) / page * page;
        if (start < end)
            madvise(mapping + start, end - start, MADV_DONTNEED);
    }
}

void dwarf_sections_reopen(struct dwarf_sections *sections)
{
    Elf *elf = dwarf_getelf(sections->dwarf);
    dwarf_end(sections->dwarf);
    release_pages(elf);
    sections->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

void dwarf_sections_deinit(struct dwarf_sections *sections)
{
    dwarf_end(sections->dwarf);
    vector_for_each(contents, &sections->unpacked)
        free(*contents);
    vector_deinit(&sections->unpacked);
    vector_for_each(entry, &sections->mapped)
        disk_cache_unmap(entry);
    vector_deinit(&sections->mapped);
    disk_cache_deinit(&sections->cache);
    sections->dwarf = NULL;
}
