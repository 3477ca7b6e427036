#include "symbols/dwarf/line_program.h"

#include <dwarf.h>

#include "abi/search.h"

enum {
    CHECKPOINT_SPACING = 256, /* bytes, or about 50 rows */
};

enum outcome {
    GAVE_ROW,
    GAVE_END, /* of a sequence, whose address is the first that it does not cover */
    GAVE_NOTHING,
};

/* Signed LEB128, as far as 32 bits hold it. */
static uint32_t read_line_step(struct cursor *code)
{
    size_t before = code->left;
    uint64_t value = cursor_varint(code);
    size_t bits = 7 * (before - code->left);
    bool is_negative = bits && bits < 32 && value >> (bits - 1);
    return (uint32_t)(is_negative ? value | UINT64_MAX << bits : value);
}

/* Inlined, so that the cursor and the row stay in registers. */
__attribute__((always_inline)) static inline enum outcome
run_to_next_row(const struct line_program *program, struct cursor *code, struct line_row *row)
{
    while (code->left) {
        uint8_t opcode = cursor_u8(code);
        if (opcode > program->operand_counts.left) {
            row->address += program->steps[opcode].address;
            row->line += (uint32_t)program->steps[opcode].line;
            return GAVE_ROW;
        }
        switch (opcode) {
        case 0: {
            struct cursor extended = cursor_slice(code, cursor_varint(code));
            opcode = cursor_u8(&extended);
            if (opcode == DW_LNE_end_sequence)
                return GAVE_END;
            if (opcode == DW_LNE_set_address)
                row->address = cursor_le(&extended, MIN(extended.left, sizeof row->address));
            code->failed |= opcode == DW_LNE_define_file; /* only libdw keeps the list of files */
            break;
        }
        case DW_LNS_copy:
            return GAVE_ROW;
        case DW_LNS_advance_pc:
            row->address += cursor_varint(code) * program->instruction_size;
            break;
        case DW_LNS_advance_line:
            row->line += read_line_step(code);
            break;
        case DW_LNS_set_file:
            row->file = (uint32_t)cursor_varint(code);
            break;
        case DW_LNS_const_add_pc:
            row->address += program->steps[UINT8_MAX].address;
            break;
        case DW_LNS_fixed_advance_pc:
            row->address += cursor_le(code, 2);
            break;
        default:
            for (int i = 0; i < program->operand_counts.position[opcode - 1]; i++)
                cursor_varint(code);
        }
    }
    return GAVE_NOTHING;
}

/* False unless it ends, and its addresses never fall. */
static bool scan_sequence(struct line_program *program, struct cursor *code)
{
    struct line_row row = {.file = 1, .line = 1};
    size_t first = program->checkpoints.size, due = 0;
    uint64_t reached = 0;
    enum outcome outcome;
    while ((outcome = run_to_next_row(program, code, &row)) == GAVE_ROW && row.address >= reached) {
        size_t next = program->code.left - code->left;
        if (next >= due) {
            vector_push(&program->checkpoints, (struct line_checkpoint){row, next});
            due = next + CHECKPOINT_SPACING;
        }
        reached = row.address;
    }
    /* Linkers move the code that they discard to address 0 or 1. */
    uint64_t start = due ? program->checkpoints.data[first].row.address : 0;
    if (start > 1 && start < row.address) {
        vector_push(&program->sequences, (struct line_sequence){start, row.address, first,
                                                                program->checkpoints.size - 1});
    }
    return outcome == GAVE_END && !code->failed;
}

static bool read_header(struct line_program *program, const uint8_t *table, size_t size)
{
    struct cursor section = cursor_make(table, size);
    struct cursor rest = cursor_slice(&section, cursor_le(&section, 4));
    uint64_t version = cursor_le(&rest, 2);
    cursor_take(&rest, version == 5 ? 2 : 0); /* the sizes of an address and a segment */
    struct cursor header = cursor_slice(&rest, cursor_le(&rest, 4));
    program->instruction_size = cursor_u8(&header);
    uint8_t operations = version >= 4 ? cursor_u8(&header) : 1;
    cursor_u8(&header); /* default_is_stmt */
    int line_base = (cursor_u8(&header) ^ 0x80) - 0x80;
    int line_range = cursor_u8(&header), opcode_base = cursor_u8(&header);
    program->operand_counts = cursor_slice(&header, (uint64_t)opcode_base - 1);
    if (header.failed || version < 2 || version > 5 || operations != 1 || !line_range)
        return false;

    for (int opcode = opcode_base; opcode <= UINT8_MAX; opcode++) {
        int step = opcode - opcode_base;
        program->steps[opcode].line = (int16_t)(line_base + step % line_range);
        program->steps[opcode].address = (uint16_t)(step / line_range * program->instruction_size);
    }
    program->header_size = (size_t)(rest.position - table);
    program->code = rest;
    return true;
}

/* Of folded functions, a search from the end meets the first one first. */
DEFINE_ORDER(compare_sequences, struct line_sequence,
             COMPARE(a->start, b->start) ?: COMPARE(b->first, a->first))

bool line_program_init(struct line_program *program, const uint8_t *table, size_t size)
{
    *program = (struct line_program){0};
    if (!read_header(program, table, size))
        return false;
    for (struct cursor code = program->code; code.left;) {
        if (!scan_sequence(program, &code))
            return false;
    }
    vector_sort(&program->sequences, compare_sequences);
    return true;
}

void line_program_deinit(struct line_program *program)
{
    vector_deinit(&program->checkpoints);
    vector_deinit(&program->sequences);
}

void line_program_save(const struct line_program *program, struct buffer *saved)
{
    buffer_put_le(saved, program->sequences.size, sizeof(uint64_t));
    buffer_put(saved, program->sequences.data,
               program->sequences.size * sizeof(struct line_sequence));
    buffer_put(saved, program->checkpoints.data,
               program->checkpoints.size * sizeof(struct line_checkpoint));
}

bool line_program_restore(struct line_program *program, const uint8_t *table, size_t size,
                          struct str saved)
{
    *program = (struct line_program){0};
    struct cursor rest = cursor_make(saved.data, saved.size);
    size_t count = cursor_le(&rest, sizeof(uint64_t));
    struct cursor sequences = cursor_slice(&rest, count * sizeof(struct line_sequence));
    if (rest.failed || !read_header(program, table, size))
        return false;
    program->sequences.data = xmemdup(sequences.position, sequences.left);
    program->sequences.size = program->sequences.capacity = count;
    program->checkpoints.data = xmemdup(rest.position, rest.left);
    program->checkpoints.size = program->checkpoints.capacity =
        rest.left / sizeof(struct line_checkpoint);
    return true;
}

static const struct line_sequence *find_sequence(const struct line_program *program,
                                                 uint64_t address)
{
    size_t after =
        partition_point(i, program->sequences.size, program->sequences.data[i].start <= address);
    const struct line_sequence *sequence = after ? &program->sequences.data[after - 1] : NULL;
    return sequence && address < sequence->end ? sequence : NULL;
}

bool line_program_find(const struct line_program *program, uint64_t address, struct line_row *row)
{
    const struct line_sequence *sequence = find_sequence(program, address);
    if (!sequence)
        return false;
    const struct line_checkpoint *checkpoint = &program->checkpoints.data[sequence->first];
    checkpoint += partition_point(i, sequence->last - sequence->first,
                                  checkpoint[i + 1].row.address <= address);
    struct cursor code = program->code;
    cursor_take(&code, checkpoint->next);
    struct line_row next = checkpoint->row;
    do
        *row = next;
    while (run_to_next_row(program, &code, &next) == GAVE_ROW && next.address <= address);
    return true;
}
