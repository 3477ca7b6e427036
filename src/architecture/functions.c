#include "architecture/functions.h"

#include <dwarf.h>

#include "abi/search.h"
#include "base/cleanup.h"
#include "base/map.h"

/* The sections that hold compiled code or, in a file that has lost them, the segments. */
static void list_code(const struct elf_file *file, function_list *areas)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            header.sh_type != SHT_PROGBITS || header.sh_size > file->size)
            continue;
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        if (!name || !(strstr(name, "plt") || strcmp(name, ".glink") == 0 ||
                       strcmp(name, ".init") == 0 || strcmp(name, ".fini") == 0))
            vector_push(areas, (struct function_range){header.sh_addr,
                                                       .end = header.sh_addr + header.sh_size});
    }
    vector_for_each(segment, &file->segments) {
        if (!elf_nextscn(file->elf, NULL) && segment->p_type == PT_LOAD &&
            (segment->p_flags & PF_X) && segment->p_filesz <= file->size)
            vector_push(areas, (struct function_range){segment->p_vaddr, .end = segment->p_vaddr +
                                                                                segment->p_filesz});
    }
}

uint64_t functions_code_size(const struct elf_file *file)
{
    auto_vector function_list areas = {0};
    list_code(file, &areas);
    uint64_t size = 0;
    vector_for_each(area, &areas)
        size += area->end - area->start;
    return size;
}

/* The number in a DW_EH_PE_ encoding, before it is made relative to anything. */
static uint64_t take_encoded(const struct architecture *arch, struct cursor *data, uint8_t encoding)
{
    unsigned format = encoding & 7;
    if (format == DW_EH_PE_uleb128)
        return cursor_varint(data);
    unsigned size = format == DW_EH_PE_udata2 ? 2 : format == DW_EH_PE_udata4 ? 4 : arch->word_size;
    uint64_t value = architecture_take(arch, data, size);
    uint64_t sign = size == 2 ? 0x8000 : size == 4 ? 0x80000000 : 0; /* of one to be widened */
    return encoding & DW_EH_PE_signed ? (value ^ sign) - sign : value;
}

static uint8_t address_encoding(const struct architecture *arch, const Dwarf_CIE *common)
{
    struct cursor data = cursor_make(common->augmentation_data, common->augmentation_data_size);
    for (const char *letter = common->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'P')
            take_encoded(arch, &data, cursor_u8(&data));
        else if (*letter == 'L')
            cursor_u8(&data);
    }
    return DW_EH_PE_absptr;
}

/* .eh_frame and what follows it, in a file that has lost its sections. It marks its own end. */
static Elf_Data *find_by_segment(const struct architecture *arch, const struct elf_file *file,
                                 GElf_Shdr *header)
{
    const GElf_Phdr *index = elf_file_segment(file, PT_GNU_EH_FRAME);
    uint8_t start[8]; /* a version, three encodings and the pointer */
    if (!index || !elf_file_read(file, index->p_vaddr, start, sizeof start) ||
        start[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return NULL;
    struct cursor pointer = cursor_make(start + 4, 4);
    uint64_t address = index->p_vaddr + 4 + take_encoded(arch, &pointer, start[1]);
    *header = (GElf_Shdr){.sh_flags = SHF_ALLOC, .sh_addr = address};
    vector_for_each(segment, &file->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
            return elf_getdata_rawchunk(file->elf, (int64_t)(segment->p_offset + offset),
                                        segment->p_filesz - offset, ELF_T_BYTE);
    }
    return NULL;
}

static Elf_Data *find_tables(const struct architecture *arch, const struct elf_file *file,
                             const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = elf_file_section(file, name, header);
    if (!section)
        return strcmp(name, ".eh_frame") == 0 ? find_by_segment(arch, file, header) : NULL;
    if ((header->sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
        return NULL;
    return header->sh_type != SHT_NOBITS ? elf_getdata(section, NULL) : NULL;
}

static void add_described(function_list *functions, const struct architecture *arch,
                          const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = find_tables(arch, file, name, &header);
    cleanup(map_deinit) struct map encodings = {0}; /* the offset of a CIE -> 1 + its encoding */
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;
         data && data->d_buf &&
         dwarf_next_cfi(file->header.e_ident, data, header.sh_flags & SHF_ALLOC, offset, &next,
                        &entry) == 0;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            map_put(&encodings, offset, 1u + address_encoding(arch, &entry.cie));
            continue;
        }
        uint64_t known = map_get(&encodings, entry.fde.CIE_pointer);
        uint8_t encoding = known ? (uint8_t)(known - 1) : DW_EH_PE_absptr;
        struct cursor fields = cursor_make(entry.fde.start, entry.fde.end - entry.fde.start);
        uint64_t start = take_encoded(arch, &fields, encoding);
        uint64_t size = take_encoded(arch, &fields, encoding);
        if (encoding & DW_EH_PE_pcrel)
            start += header.sh_addr + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        vector_push(functions, (struct function_range){start, start + size, RANGE_DWARF, false});
    }
}

static void add_named(function_list *functions, const struct elf_file *file, uint32_t table)
{
    struct elf_symbols symbols;
    GElf_Sym symbol;
    elf_symbols_init(&symbols, file, table);
    while (elf_symbols_next(&symbols, &symbol)) {
        bool is_thumb = file->header.e_machine == EM_ARM && (symbol.st_value & 1);
        uint64_t start = symbol.st_value - is_thumb;
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            vector_push(functions, (struct function_range){start, start + symbol.st_size,
                                                           RANGE_SYMBOL, is_thumb});
    }
}

DEFINE_ORDER(compare_ranges, struct function_range, COMPARE(a->start, b->start) ?: COMPARE(a->source, b->source) ?: COMPARE(b->end, a->end))

/* Cuts it off where its code does, which for a range in no code is at its start. */
static void clip(struct function_range *range, const function_list *areas)
{
    uint64_t limit = range->start;
    vector_for_each(area, areas)
        limit = range->start >= area->start && range->start < area->end ? area->end : limit;
    range->end = MIN(range->end, limit);
}

void functions_load(function_list *functions, const struct architecture *arch,
                    const struct elf_file *file, const exidx_table *exidx)
{
    auto_vector function_list found = {0};
    add_described(&found, arch, file, ".eh_frame");
    add_described(&found, arch, file, ".debug_frame");
    add_named(&found, file, SHT_SYMTAB);
    add_named(&found, file, SHT_DYNSYM);
    vector_for_each(entry, exidx) {
        uint64_t end = entry == vector_last(exidx) ? UINT32_MAX : entry[1].start;
        if (exidx_can_unwind(entry))
            vector_push(&found, (struct function_range){entry->start, end, RANGE_EXIDX, false});
    }
    vector_sort(&found, compare_ranges);

    auto_vector function_list areas = {0};
    list_code(file, &areas);
    vector_for_each(range, &found) {
        struct function_range *last = functions->size ? vector_last(functions) : NULL;
        clip(range, &areas);
        if (last && range->start < last->end && range->source < last->source &&
            range->start < range->end)
            last->end = range->start;
        if (last && range->start < last->end && range->source == RANGE_EXIDX)
            range->start = last->end;
        if (range->start < range->end && (!last || range->start >= last->end))
            vector_push(functions, *range);
    }
}

const struct function_range *functions_find(const function_list *functions, uint64_t address)
{
    size_t after = partition_point(i, functions->size, functions->data[i].start <= address);
    return after && address < functions->data[after - 1].end ? &functions->data[after - 1] : NULL;
}
