/* Amounts by bytecode instruction, grouped by their lines. */
#pragma once

#include "capture/read/reader.h"

/* One that ran in two forms, before and after it was specialised, is two of these. */
struct instruction {
    const struct capture_frame *frame;
    uint64_t amount;
};

struct instruction_line {
    const struct instruction *first; /* of `count`, by offset */
    size_t count;
    uint64_t amount;
};

struct instructions {
    const struct capture *capture;
    VECTOR(struct instruction) all;
    VECTOR(struct instruction_line) lines; /* the largest first; each is of one function */
};

/*
 * Gives each stack's amount to its innermost Python frame; or, unless `is_wanted` is NULL, to the
 * innermost one that is wanted. The two arrays are by stack id and by frame id.
 */
void instructions_init(struct instructions *instructions, const struct capture *capture,
                       const uint64_t *amounts, const bool *is_wanted);

/* Accepts a zeroed one. */
void instructions_deinit(struct instructions *instructions);

/* The text of an instruction's expression, as far as it is in `line`. Empty if that is unknown. */
struct str expression_of(const struct capture_frame *frame, struct str line);

/*
 * The shortest expression that has over half of a line's amount, with all that is inside it.
 * `text` is that line's. Empty if there is none.
 */
struct str hot_expression(const struct instructions *instructions, const char *file, uint32_t line,
                          struct str text, uint64_t *amount);
