/*
 * Finds rows in a DWARF line table without keeping them. libdw reads a unit's table whole, at over
 * 130 bytes a row, and link-time optimisation can put all of a program in one unit: that would be
 * 100 MB and a quarter of a second for conda's Python 3.13. This runs the program once, and keeps
 * places from which it can be resumed.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_checkpoint {
    struct line_row row;
    size_t next; /* the offset of the instruction after it */
};

struct line_sequence {
    uint64_t start, end;
    size_t first, last; /* of its checkpoints */
};

/* A zeroed one has no rows. */
struct line_program {
    size_t header_size;
    struct cursor code, operand_counts;
    uint8_t instruction_size;
    struct {
        int16_t line;
        uint16_t address;
    } steps[256]; /* of each special opcode */
    VECTOR(struct line_checkpoint) checkpoints;
    VECTOR(struct line_sequence) sequences; /* by address */
};

/*
 * `table` has `size` bytes up to the end of its section, and must outlive `program`. False if it is
 * damaged, big-endian or in the 64-bit format. `program` needs line_program_deinit either way.
 */
bool line_program_init(struct line_program *program, const uint8_t *table, size_t size);
void line_program_deinit(struct line_program *program);

/* Appends what running the program has found, in this machine's own layout. */
void line_program_save(const struct line_program *program, struct buffer *saved);

/* As line_program_init, without running it. `saved` is trusted to be of the same table. */
bool line_program_restore(struct line_program *program, const uint8_t *table, size_t size,
                          struct str saved);

/* The last row at or before `address`, in a sequence that covers it. */
bool line_program_find(const struct line_program *program, uint64_t address, struct line_row *row);
