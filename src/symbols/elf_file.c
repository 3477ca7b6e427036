#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files/file.h"

/* Symbols may share a name, so a small table could have gigabytes of them to compare and copy. */
enum {
    NAME_SHARING_LIMIT = 8,
    FREE_NAME_SIZE = 256, /* for each symbol */
};

static void read_build_id(struct elf_file *file)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    if (size <= 0 || size > 64)
        return;
    struct buffer text = {0};
    for (ssize_t i = 0; i < size; i++)
        buffer_printf(&text, "%02x", ((const uint8_t *)bytes)[i]);
    buffer_str(&text);
    file->build_id = (char *)text.data;
}

static struct error *read_headers(struct elf_file *file, const char *path)
{
    size_t count;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header))
        return error_new("%s is not an ELF file", path);
    if (elf_getphdrnum(file->elf, &count) != 0)
        return error_new("%s is damaged: %s", path, elf_errmsg(-1));
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(file->elf, (int)i, &segment))
            return error_new("%s is damaged: %s", path, elf_errmsg(-1));
        vector_push(&file->segments, segment);
    }
    read_build_id(file);
    return NULL;
}

static struct error *begin(int fd, Elf_Cmd command, const char *path, struct elf_file *file)
{
    struct stat status;
    *file = (struct elf_file){.fd = fd, .size = 1};
    if (fstat(fd, &status) < 0)
        return error_errno(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return error_new("%s is not an ELF file", path);
    file->size = (uint64_t)status.st_size;
    elf_version(EV_CURRENT);
    file->elf = elf_begin(fd, command, NULL);
    return read_headers(file, path);
}

struct error *elf_file_open(int fd, const char *path, struct elf_file *file)
{
    return begin(fd, ELF_C_READ, path, file);
}

struct error *elf_file_map(int fd, const char *path, struct elf_file *file)
{
    return begin(fd, ELF_C_READ_MMAP_PRIVATE, path, file);
}

struct error *elf_file_open_image(const void *image, size_t size, const char *path,
                                  struct elf_file *file)
{
    *file = (struct elf_file){.fd = -1, .image = xmemdup(image, size), .size = MAX(size, 1)};
    elf_version(EV_CURRENT);
    file->elf = elf_memory(file->image, size);
    return read_headers(file, path);
}

void elf_file_deinit(struct elf_file *file)
{
    if (!file->size) /* never 0 once opening was tried */
        return;
    elf_end(file->elf);
    cleanup_close(&file->fd);
    vector_deinit(&file->segments);
    free(file->image);
    free(file->build_id);
    *file = (struct elf_file){0};
}

static bool within_file(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

struct error *elf_file_check(const struct elf_file *file, const char *path)
{
    const GElf_Ehdr *header = &file->header;
    if (!within_file(file, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize))
        return error_new("%s is cut short", path);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr entry;
        if (!gelf_getshdr(section, &entry) ||
            (entry.sh_type != SHT_NOBITS && !within_file(file, entry.sh_offset, entry.sh_size)))
            return error_new("%s is damaged: a section lies outside the file", path);
    }
    return NULL;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    vector_for_each(segment, &file->segments) {
        if (segment->p_type == type)
            return segment;
    }
    return NULL;
}

bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t size,
                           uint64_t *address)
{
    /* Segments may share a page of the file, so take the one that overlaps most. */
    uint64_t best = 0;
    vector_for_each(segment, &file->segments) {
        uint64_t start = MAX(offset, segment->p_offset);
        uint64_t end = MIN(offset + size, segment->p_offset + segment->p_filesz);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && start < end &&
            end - start > best) {
            best = end - start;
            *address = segment->p_vaddr + (offset - segment->p_offset);
        }
    }
    return best > 0;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size)
{
    vector_for_each(segment, &file->segments) {
        uint64_t within = address - segment->p_vaddr, offset = segment->p_offset + within;
        if (segment->p_type != PT_LOAD || within > segment->p_filesz ||
            size > segment->p_filesz - within || offset > file->size || size > file->size - offset)
            continue;
        if (!file->image)
            return file_read_at(file->fd, offset, data, size);
        memcpy(data, file->image + offset, size);
        return true;
    }
    return false;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

struct str elf_file_section_bytes(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    Elf_Data *data = section && header.sh_type != SHT_NOBITS ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf ? (struct str){data->d_buf, data->d_size} : (struct str){0};
}

bool elf_symbols_init(struct elf_symbols *symbols, const struct elf_file *file, uint32_t type)
{
    *symbols = (struct elf_symbols){0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        Elf_Data *names = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
        if (!names || !names->d_buf || !names->d_size || ((char *)names->d_buf)[names->d_size - 1])
            return false;
        symbols->names = names;
        symbols->spare_size = NAME_SHARING_LIMIT * names->d_size;
        symbols->entries = elf_getdata(section, NULL);
        break;
    }
    return symbols->entries;
}

const char *elf_symbols_next(struct elf_symbols *symbols, GElf_Sym *symbol)
{
    while (symbols->entries && gelf_getsym(symbols->entries, (int)symbols->next++, symbol)) {
        if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name ||
            symbol->st_name >= symbols->names->d_size)
            continue;
        const char *name = (const char *)symbols->names->d_buf + symbol->st_name;
        size_t size = strlen(name);
        symbols->spare_size += FREE_NAME_SIZE;
        if (size > symbols->spare_size)
            break;
        symbols->spare_size -= size;
        return name;
    }
    return NULL;
}

bool elf_file_find_symbol(const struct elf_file *file, uint32_t type, const char *name,
                          GElf_Sym *symbol)
{
    struct elf_symbols symbols;
    elf_symbols_init(&symbols, file, type);
    for (const char *found; (found = elf_symbols_next(&symbols, symbol));) {
        if (strcmp(found, name) == 0)
            return true;
    }
    return false;
}

bool elf_file_has_text_relocations(const struct elf_file *file)
{
    Elf_Data *data = elf_getdata(elf_file_section(file, ".dynamic", &(GElf_Shdr){0}), NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
            return true;
    }
    return false;
}
