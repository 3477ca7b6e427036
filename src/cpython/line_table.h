/* From a place in a code object's bytecode to a line of its source. */
#pragma once

#include "base/cursor.h"

struct line_table_place {
    uint32_t line;               /* 0 for an instruction that has none */
    uint32_t column, end_column; /* as in struct capture_frame */
    uint32_t extra_lines;
    int64_t start; /* of the instruction, where 3.11 has a frame stand in the cache behind it */
};

/*
 * `table` is co_lnotab or co_linetable of CPython 3.`minor`, and `position` is in bytes. A frame
 * that has not started is at its first line.
 */
struct line_table_place line_table_find(unsigned minor, struct cursor table, int64_t first_line,
                                        int64_t position);
