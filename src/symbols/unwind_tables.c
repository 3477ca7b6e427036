#include "symbols/unwind_tables.h"

#include <dwarf.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/map.h"

enum {
    REGISTER_LIMIT = 1024, /* of the six architectures ARM numbers most, up to 287 */
    SAVED_STATE_LIMIT = 256,
    PASS_LIMIT = 4, /* over the tables: entries that overlap could make the work quadratic */
    HAS_DATA = 0x100,
};

struct checker {
    const unsigned char *ident;
    Elf_Data tables;
    uint64_t address;  /* of the tables */
    struct map shapes; /* a CIE's offset -> the size of an address in its FDEs, and HAS_DATA */
    uint64_t bytes_left;
    uint8_t *checked; /* a bit for each offset, set where a sound FDE starts; or NULL */
    bool is_debug_frame;
};

/* .eh_frame_hdr */
struct index {
    uint64_t address, tables_address, count;
    struct cursor entries;
};

/* A letter an operand: a register, a number, a block, an address, or that many bytes. */
static const char *const operands_of[DW_CFA_advance_loc] = {
    [DW_CFA_nop] = "",
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_MIPS_advance_loc8] = "8",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rn",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "nn",
    [DW_CFA_def_cfa_sf] = "nn",
    [DW_CFA_def_cfa_register] = "n",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_GNU_window_save] = "",
    [DW_CFA_GNU_args_size] = "n",
};

static bool check_operands(struct cursor *code, const char *operands, size_t address_size)
{
    for (; *operands; operands++) {
        if (*operands == 'a' || *operands <= '8') {
            cursor_take(code, *operands == 'a' ? address_size : (size_t)(*operands - '0'));
            continue;
        }
        uint64_t number = cursor_varint(code);
        if (code->failed || (*operands == 'r' && number >= REGISTER_LIMIT))
            return false;
        if (*operands == 'b')
            cursor_take(code, number);
    }
    return !code->failed;
}

static bool check_instructions(struct checker *checker, struct cursor code, size_t address_size,
                               unsigned state_limit)
{
    if (__builtin_sub_overflow(checker->bytes_left, code.left, &checker->bytes_left))
        return false;
    for (unsigned states = 0; code.left;) {
        uint8_t opcode = cursor_u8(&code);
        const char *operands = opcode < DW_CFA_advance_loc        ? operands_of[opcode]
                               : (opcode & 0xc0) == DW_CFA_offset ? "n"
                                                                  : "";
        if (!operands) /* libdw stops there too */
            return true;
        states += opcode == DW_CFA_remember_state;
        states -= opcode == DW_CFA_restore_state && states;
        if (states > state_limit || !check_operands(&code, operands, address_size))
            return false;
    }
    return true;
}

/* 0 unless it has a fixed size and place. */
static size_t encoded_size(const struct checker *checker, uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    if ((encoding & 0x70) >= DW_EH_PE_aligned)
        return 0;
    return !(encoding & 7) && checker->ident[EI_CLASS] == ELFCLASS32 ? 4 : sizes[encoding & 7];
}

static uint32_t read_word(const struct checker *checker, struct cursor *cursor)
{
    uint32_t word = (uint32_t)cursor_le(cursor, 4);
    return checker->ident[EI_DATA] == ELFDATA2MSB ? __builtin_bswap32(word) : word;
}

static struct cursor between(const uint8_t *start, const uint8_t *end)
{
    return cursor_make(start, start < end ? (size_t)(end - start) : 0);
}

/* 0 if the CIE is refused. */
static uint64_t check_cie(struct checker *checker, const Dwarf_CIE *cie)
{
    bool has_data = cie->augmentation[0] == 'z';
    size_t letters = has_data ? 1 + strspn(cie->augmentation + 1, "RLPSBG") : 0;
    if (letters > 8 || cie->augmentation[letters])
        return 0;
    struct cursor data = cursor_make(cie->augmentation_data, cie->augmentation_data_size);
    size_t address_size = encoded_size(checker, DW_EH_PE_absptr);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        uint8_t encoding = strchr("RLP", *letter) ? cursor_u8(&data) : 0;
        if (*letter == 'R')
            address_size = encoding & DW_EH_PE_indirect ? 0 : encoded_size(checker, encoding);
        if (*letter == 'P' && (!encoded_size(checker, encoding) ||
                               !cursor_take(&data, encoded_size(checker, encoding))))
            return 0;
    }
    struct cursor code = between(cie->initial_instructions, cie->initial_instructions_end);
    if (data.failed || !address_size || !check_instructions(checker, code, address_size, 0))
        return 0;
    return address_size | (has_data ? HAS_DATA : 0);
}

/* Returns what dwarf_next_cfi does. */
static int read_entry(struct checker *checker, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    return offset < checker->tables.d_size
               ? dwarf_next_cfi(checker->ident, &checker->tables, !checker->is_debug_frame, offset,
                                next, entry)
               : 1;
}

static bool check_fde(struct checker *checker, const Dwarf_FDE *fde)
{
    uint64_t shape = map_get(&checker->shapes, fde->CIE_pointer);
    if (!shape) {
        Dwarf_Off next;
        Dwarf_CFI_Entry entry;
        if (read_entry(checker, fde->CIE_pointer, &next, &entry) != 0 || !dwarf_cfi_cie_p(&entry) ||
            !(shape = check_cie(checker, &entry.cie)))
            return false;
        map_put(&checker->shapes, fde->CIE_pointer, shape);
    }
    size_t address_size = shape & ~(uint64_t)HAS_DATA;
    struct cursor code = between(fde->start, fde->end);
    cursor_take(&code, 2 * address_size);
    return check_operands(&code, shape & HAS_DATA ? "b" : "", 0) &&
           check_instructions(checker, code, address_size, SAVED_STATE_LIMIT);
}

static bool check_in_order(struct checker *checker)
{
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next;; offset = next) {
        int result = read_entry(checker, offset, &next, &entry);
        if (result != 0)
            return result > 0;
        if (dwarf_cfi_cie_p(&entry) ? !check_cie(checker, &entry.cie)
                                    : !check_fde(checker, &entry.fde))
            return false;
        if (checker->checked && !dwarf_cfi_cie_p(&entry))
            checker->checked[offset / 8] |= (uint8_t)(1 << offset % 8);
    }
}

static bool check_indexed(struct checker *checker, struct index index)
{
    for (; index.count; index.count--) {
        cursor_take(&index.entries, 4);
        uint64_t address = index.address + (uint64_t)(int32_t)read_word(checker, &index.entries);
        Dwarf_Off offset = address - checker->address, next;
        if (checker->checked && offset < checker->tables.d_size &&
            checker->checked[offset / 8] >> offset % 8 & 1)
            continue;
        Dwarf_CFI_Entry entry;
        if (read_entry(checker, offset, &next, &entry) != 0 || dwarf_cfi_cie_p(&entry) ||
            !check_fde(checker, &entry.fde))
            return false;
    }
    return true;
}

/* False unless it has the form that linkers write. They leave the entries out if they must. */
static bool read_index(const struct checker *checker, struct str bytes, uint64_t address,
                       struct index *index)
{
    struct cursor cursor = cursor_make(bytes.data, bytes.size);
    uint8_t version = cursor_u8(&cursor), pointer = cursor_u8(&cursor);
    uint8_t count = cursor_u8(&cursor), entry = cursor_u8(&cursor);
    *index = (struct index){.address = address};
    index->tables_address = address + 4 + (uint64_t)(int32_t)read_word(checker, &cursor);
    if (cursor.failed || version != 1 || pointer != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return false;
    if (count == DW_EH_PE_omit)
        return true;
    index->count = read_word(checker, &cursor);
    index->entries = cursor_slice(&cursor, 8 * index->count);
    return !cursor.failed && count == DW_EH_PE_udata4 &&
           entry == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

static void set_tables(struct checker *checker, struct str bytes, uint64_t address)
{
    checker->tables = (Elf_Data){.d_buf = (void *)bytes.data, .d_size = bytes.size};
    checker->address = address;
    checker->bytes_left = PASS_LIMIT * (uint64_t)bytes.size;
}

/* libdw takes the last index among the sections before the tables. */
static bool check_sections(struct checker *checker, const struct elf_file *file, Elf_Scn *tables)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    struct index index = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != tables;) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        Elf_Data *data = name && !strcmp(name, ".eh_frame_hdr") ? elf_rawdata(section, NULL) : NULL;
        if (data && (!data->d_buf || !read_index(checker, (struct str){data->d_buf, data->d_size},
                                                 header.sh_addr, &index)))
            return false;
    }
    auto_free uint8_t *checked = checker->checked = xcalloc(checker->tables.d_size / 8 + 1, 1);
    return check_in_order(checker) && check_indexed(checker, index);
}

/* Without sections, the tables have no known end, and other data may follow them. */
static bool check_segment(struct checker *checker, const struct elf_file *file)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    size_t size = 0;
    const char *contents = segment ? elf_rawfile(file->elf, &size) : NULL;
    struct index index;
    if (!contents || segment->p_offset > size || segment->p_filesz > size - segment->p_offset ||
        !read_index(checker, (struct str){contents + segment->p_offset, segment->p_filesz},
                    segment->p_vaddr, &index))
        return false;
    uint64_t offset = index.tables_address - segment->p_vaddr + segment->p_offset;
    if (offset >= size)
        return false;
    set_tables(checker, (struct str){contents + offset, size - offset}, index.tables_address);
    return index.count ? check_indexed(checker, index) : check_in_order(checker);
}

Dwarf_CFI *unwind_tables_open_any(const struct elf_file *file)
{
    struct checker checker = {.ident = file->header.e_ident};
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".eh_frame", &header);
    if (section)
        set_tables(&checker, elf_file_section_bytes(file, ".eh_frame"), header.sh_addr);
    bool is_sound =
        section ? check_sections(&checker, file, section) : check_segment(&checker, file);
    map_deinit(&checker.shapes);
    return is_sound ? dwarf_getcfi_elf(file->elf) : NULL;
}

Dwarf_CFI *unwind_tables_open(const struct elf_file *file)
{
    const unsigned char *ident = file->header.e_ident;
    return ident[EI_CLASS] == ELFCLASS64 && ident[EI_DATA] == ELFDATA2LSB
               ? unwind_tables_open_any(file)
               : NULL;
}

/* libdw has unpacked the sections by now, and takes this one under several names. */
Dwarf_CFI *unwind_tables_of_debug_frame(const struct elf_file *file, Dwarf *debug)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    bool is_sound = debug;
    for (Elf_Scn *section = NULL; is_sound && (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        Elf_Data *data = name && strstr(name, "debug_frame") ? elf_getdata(section, NULL) : NULL;
        if (!data || !data->d_buf)
            continue;
        struct checker checker = {.ident = file->header.e_ident, .is_debug_frame = true};
        set_tables(&checker, (struct str){data->d_buf, data->d_size}, 0);
        is_sound = check_in_order(&checker);
        map_deinit(&checker.shapes);
    }
    return is_sound ? dwarf_getcfi(debug) : NULL;
}
