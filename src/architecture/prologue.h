/*
 * On ARM and RISC-V, compilers give C no unwind tables unless asked. These functions make a row
 * from the instructions with which compilers open a frame.
 *
 * `code` runs from the start of a function to the address of interest. It is read as if no branch
 * were taken, up to the first call. False if it moves SP in some other way.
 */
#pragma once

#include "architecture/row.h"
#include "base/cursor.h"

enum {
    /* A function may test its arguments for a good while before it needs a frame. */
    PROLOGUE_SIZE_LIMIT = 1024
};

bool arm_read_prologue(struct cursor code, bool is_thumb, struct frame_row *row);
bool riscv_read_prologue(struct cursor code, bool is_thumb, struct frame_row *row);

/* Given the bytes before what may be a return address. */
bool arm_ends_in_call(const uint8_t code[4], bool is_thumb);
bool riscv_ends_in_call(const uint8_t code[4], bool is_thumb);
