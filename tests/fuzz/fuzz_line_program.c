/* DWARF line programs. */
#include <dwarf.h>

#include "fuzz.h"
#include "symbols/dwarf/line_program.h"

static void check_address(const struct line_program *program, uint64_t address)
{
    struct line_row row;
    if (line_program_find(program, address, &row))
        assert(row.address <= address);
}

static void run(struct cursor input)
{
    cleanup(line_program_deinit) struct line_program program;
    if (!line_program_init(&program, input.position, input.left))
        return;
    assert(program.header_size <= input.left);
    check_address(&program, 0);
    check_address(&program, UINT64_MAX);
    for (size_t i = 0; i < program.sequences.size; i++) {
        const struct line_sequence *sequence = &program.sequences.data[i];
        check_address(&program, sequence->start);
        check_address(&program, sequence->start + (sequence->end - sequence->start) / 2);
        check_address(&program, sequence->end - 1);
        check_address(&program, sequence->end);
    }
}

static void put_sequence(struct buffer *code, uint64_t start, unsigned rows)
{
    static const uint8_t steps[] = {
        DW_LNS_advance_line, 0x7e, DW_LNS_set_file,         2, DW_LNS_const_add_pc,
        DW_LNS_set_column,   9,    DW_LNS_fixed_advance_pc, 3, 0,
        DW_LNS_copy};
    buffer_put(code, (uint8_t[]){0, 9, DW_LNE_set_address}, 3);
    buffer_put_le(code, start, 8);
    for (unsigned row = 0; row < rows; row++)
        buffer_put_u8(code, (uint8_t)(0x20 + row % 64));
    buffer_put(code, steps, sizeof steps);
    buffer_put(code, (uint8_t[]){DW_LNS_advance_pc, 4, 0, 1, DW_LNE_end_sequence}, 5);
}

static void seed(unsigned number, struct buffer *input)
{
    /* From default_is_stmt to the empty lists of directories and files. */
    static const uint8_t header[] = {1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0};
    unsigned version = 3 + number;
    size_t ones = version >= 4 ? 2 : 1; /* an instruction's size, and its operations */
    cleanup(buffer_deinit) struct buffer unit = {0};
    buffer_put_le(&unit, version, 2);
    if (version == 5)
        buffer_put_le(&unit, 8, 2);
    buffer_put_le(&unit, ones + sizeof header, 4);
    buffer_put(&unit, "\1\1", ones);
    buffer_put(&unit, header, sizeof header);
    put_sequence(&unit, 0x9000, 4);
    put_sequence(&unit, 0x1000, number * 300);
    buffer_put_le(input, unit.size, 4);
    buffer_put(input, unit.data, unit.size);
}

const struct fuzz_target line_program_target = {"line_program", run, seed, 3, 20000};
