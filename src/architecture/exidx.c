#include "architecture/exidx.h"

#include "abi/search.h"
#include "base/cleanup.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    WORD_SIZE = 4,
    CANNOT_UNWIND = 1,
    PROGRAM_LIMIT = 3 + WORD_SIZE * UINT8_MAX,
};

#define IS_COMPACT UINT32_C(0x80000000)

/* A signed offset of 31 bits from the place where it is stored. */
static uint32_t follow_offset(uint32_t address, uint32_t word)
{
    return address + ((word & ~IS_COMPACT) | (word << 1 & IS_COMPACT));
}

DEFINE_ORDER(compare_entries, struct exidx_entry, COMPARE(a->start, b->start))

void exidx_load(exidx_table *table, const struct elf_file *file)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_ARM_EXIDX);
    if (file->header.e_machine != EM_ARM || !segment || segment->p_filesz > file->size)
        return;
    auto_free uint32_t *words = xmalloc(segment->p_filesz + 1);
    if (!elf_file_read(file, segment->p_vaddr, words, segment->p_filesz))
        return;
    for (size_t i = 0; i + 1 < segment->p_filesz / WORD_SIZE; i += 2) {
        uint32_t address = (uint32_t)(segment->p_vaddr + i * WORD_SIZE);
        vector_push(table, (struct exidx_entry){follow_offset(address, words[i]) & ~1u,
                                                words[i + 1], address + WORD_SIZE});
    }
    vector_sort(table, compare_entries);
}

bool exidx_can_unwind(const struct exidx_entry *entry)
{
    return entry->data != CANNOT_UNWIND;
}

/* Collects an entry's instructions, which fill each word from its top. Returns their size, or 0. */
static size_t read_program(const struct exidx_entry *entry, const struct elf_file *file,
                           uint8_t program[PROGRAM_LIMIT])
{
    uint32_t word = entry->data, address = follow_offset(entry->data_address, word);
    if (!(word & IS_COMPACT) && !elf_file_read(file, address, &word, WORD_SIZE))
        return 0;
    unsigned in_word = 3, more_words = 0;
    if (!(word & IS_COMPACT)) { /* a personality routine; gcc's and clang's are followed by this */
        address += WORD_SIZE;
        if (!elf_file_read(file, address, &word, WORD_SIZE))
            return 0;
        more_words = word >> 24;
    } else if (word >> 24 != 0x80) {
        in_word = 2;
        more_words = word >> 16 & 0xff;
    }
    for (size_t size = 0;; in_word = WORD_SIZE) {
        while (in_word-- > 0)
            program[size++] = (uint8_t)(word >> 8 * in_word);
        if (more_words-- == 0)
            return size;
        address += WORD_SIZE;
        if (!elf_file_read(file, address, &word, WORD_SIZE))
            return 0;
    }
}

/* Until the program ends, `row->cfa` is its virtual SP, and offsets count from that's register. */
static void pop(struct frame_row *row, unsigned mask)
{
    for (unsigned slot = 0; slot <= PC; slot++) {
        if (mask >> slot & 1) {
            row->registers[slot] = (struct place){PLACE_SAVED, .offset = row->cfa.offset};
            row->cfa.offset += WORD_SIZE;
        }
    }
}

static bool start_from(struct frame_row *row, uint8_t base)
{
    row->cfa = (struct place){PLACE_REGISTER, .slot = base};
    for (unsigned slot = 0; slot <= PC; slot++) {
        if (row->registers[slot].kind == PLACE_SAVED)
            return false; /* a row has one base */
    }
    return true;
}

static bool run_instruction(struct cursor *program, struct frame_row *row)
{
    uint8_t code = cursor_u8(program);
    int64_t *sp = &row->cfa.offset, pair = 2 * (int64_t)WORD_SIZE;
    switch (code) {
    case 0x00 ... 0x7f:
        *sp += (code & 0x40 ? -1 : 1) * ((code & 0x3f) + INT64_C(1)) * WORD_SIZE;
        return true;
    case 0x80 ... 0x8f: {
        unsigned mask = (code & 0xfu) << 12 | (unsigned)cursor_u8(program) << 4;
        pop(row, mask);
        return mask; /* none means a refusal */
    }
    case 0x90 ... 0x9f:
        return start_from(row, code & 0xf);
    case 0xa0 ... 0xaf:
        pop(row, ((2u << (code & 7)) - 1) << 4 | (code & 8 ? 1u << LR : 0));
        return true;
    case 0xb0:
        program->left = 0;
        return true;
    case 0xb1:
        pop(row, cursor_u8(program) & 0xf);
        return true;
    case 0xb2:
        *sp += 0x204 + (int64_t)(uint32_t)cursor_varint(program) * WORD_SIZE;
        return true;
    case 0xb3: /* the rest pop floating-point registers, which only moves SP */
    case 0xc8 ... 0xc9:
        *sp += ((cursor_u8(program) & 0xf) + 1) * pair + (code == 0xb3 ? WORD_SIZE : 0);
        return true;
    case 0xb8 ... 0xbf:
    case 0xd0 ... 0xd7:
        *sp += ((code & 7) + 1) * pair + (code < 0xd0 ? WORD_SIZE : 0);
        return true;
    default:
        return false;
    }
}

bool exidx_row(const exidx_table *table, const struct elf_file *file, uint64_t address,
               struct frame_row *row)
{
    size_t after = partition_point(i, table->size, table->data[i].start <= address);
    if (!after || !exidx_can_unwind(&table->data[after - 1]))
        return false;

    uint8_t bytes[PROGRAM_LIMIT];
    struct cursor program = cursor_make(bytes, read_program(&table->data[after - 1], file, bytes));
    *row = row_at_entry(ROW_EXIDX, SP, LR);
    do {
        if (!run_instruction(&program, row) || program.failed)
            return false;
    } while (program.left);
    for (unsigned slot = 0; slot <= PC; slot++)
        row->registers[slot].offset -= row->cfa.offset;
    if (row->registers[PC].kind == PLACE_SAVED) {
        row->return_slot = PC;
        row->is_signal_frame = row->registers[SP].kind == PLACE_SAVED;
    }
    return true;
}
