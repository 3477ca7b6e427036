#include "symbols/tables/data_image.h"

enum {
    SEGMENT_SIZE_LIMIT = 64 << 20,
    SEGMENT_LIMIT = 4,
};

static void load_segment(struct data_image *image, const GElf_Phdr *header)
{
    uint64_t skipped = -header->p_vaddr % 8;
    if (header->p_filesz < 16 || header->p_filesz > MIN(SEGMENT_SIZE_LIMIT, image->file->size))
        return;
    struct data_segment segment = {header->p_vaddr + skipped, (header->p_filesz - skipped) / 8,
                                   NULL};
    segment.words = xcalloc(segment.count, 8);
    if (elf_file_read(image->file, segment.address, segment.words, segment.count * 8))
        vector_push(&image->segments, segment);
    else
        free(segment.words);
}

static void relocate(struct data_image *image, const GElf_Rela *entry, Elf_Data *symbols)
{
    uint64_t *word = data_image_words(image, entry->r_offset, 1);
    uint64_t type = GELF_R_TYPE(entry->r_info);
    GElf_Sym symbol;
    if (!word)
        return;
    if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE)
        *word = (uint64_t)entry->r_addend;
    else if ((type == R_X86_64_64 || type == R_AARCH64_ABS64) &&
             gelf_getsym(symbols, (int)GELF_R_SYM(entry->r_info), &symbol) && symbol.st_shndx)
        *word = symbol.st_value + (uint64_t)entry->r_addend;
    else
        *word = 0;
}

/* Packed relocations (RELR) need nothing: their words hold the address already. */
void data_image_init(struct data_image *image, const struct elf_file *file)
{
    *image = (struct data_image){.file = file};
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return;
    vector_for_each(header, &file->segments) {
        if (header->p_type == PT_LOAD && (header->p_flags & PF_W) &&
            image->segments.size < SEGMENT_LIMIT)
            load_segment(image, header);
    }
    GElf_Shdr header;
    Elf_Data *symbols = elf_getdata(elf_file_section(file, ".dynsym", &header), NULL);
    Elf_Data *entries = elf_getdata(elf_file_section(file, ".rela.dyn", &header), NULL);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry); i++)
        relocate(image, &entry, symbols);
}

void data_image_deinit(struct data_image *image)
{
    vector_for_each(segment, &image->segments)
        free(segment->words);
    vector_deinit(&image->segments);
}

uint64_t *data_image_words(const struct data_image *image, uint64_t address, size_t count)
{
    vector_for_each(segment, &image->segments) {
        uint64_t index = (address - segment->address) / 8;
        if (address % 8 == 0 && index < segment->count && count <= segment->count - index)
            return segment->words + index;
    }
    return NULL;
}

static const GElf_Phdr *segment_of(const struct data_image *image, uint64_t address)
{
    vector_for_each(header, &image->file->segments) {
        if (header->p_type == PT_LOAD && address - header->p_vaddr < header->p_filesz)
            return header;
    }
    return NULL;
}

bool data_image_is_code(const struct data_image *image, uint64_t address)
{
    const GElf_Phdr *header = segment_of(image, address);
    return address && header && (header->p_flags & PF_X);
}

bool data_image_string(const struct data_image *image, uint64_t address, char *text, size_t size)
{
    const GElf_Phdr *header = segment_of(image, address);
    if (!address || !header)
        return false;
    size = MIN(size, header->p_filesz - (address - header->p_vaddr));
    return elf_file_read(image->file, address, text, size) && memchr(text, 0, size);
}
