/* Where a function ends in its source. In doubt it ends early, since what follows may be secret. */
#pragma once

#include "analysis/source/source_file.h"

enum definition {
    DEFINITION_FUNCTION,
    DEFINITION_OTHER,    /* a module, a class body, a lambda or a comprehension */
    DEFINITION_MISMATCH, /* nothing of that name starts there, so the text is of another version */
};

/* For Python and Cython. `name` may be qualified. `*last_line` is set for a function. */
enum definition source_python_extent(const struct source_file *source, struct str name,
                                     uint32_t first_line, uint32_t *last_line);

/* The last line of the `def` statement that starts on that line, or 0 if none does. */
uint32_t source_python_def_end(const struct source_file *source, uint32_t number, uint32_t limit);

/* For languages with braces. Gives at least `known_line`, which is known to be in the function. */
uint32_t source_braces_extent(const struct source_file *source, uint32_t first_line,
                              uint32_t known_line);
