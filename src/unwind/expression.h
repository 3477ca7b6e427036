/* Evaluates the DWARF expressions of unwind tables, as libdw has parsed them. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/snapshot.h"

struct expression {
    Dwarf_Op *operations;
    size_t count;
};

/*
 * False if it needs an unknown register or memory that was not copied, or has an operation that no
 * compiler or C library is known to put in an unwind table.
 */
bool expression_evaluate(const struct expression *expression, const struct snapshot *snapshot,
                         const struct registers *registers, uint64_t cfa, uint64_t *result);

/* The registers and the memory of any architecture. */
struct expression_inputs {
    const uint64_t *registers;
    size_t count;
    uint64_t known; /* a bit for each */
    bool (*read)(const void *memory, uint64_t address, uint64_t *word);
    const void *memory;
};

/* As expression_evaluate. */
bool expression_run(const struct expression *expression, const struct expression_inputs *inputs,
                    uint64_t cfa, uint64_t *result);
