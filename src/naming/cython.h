/* Turns the frames of Cython's generated C into frames of its source. */
#pragma once

#include "base/intern.h"
#include "naming/job.h"
#include "symbols/names/cython_name.h"
#include "symbols/names/cython_source.h"

struct cython_module {
    const char *path;
    struct root root;
    const struct debug_search *search;
    time_t built; /* when the binary was last written, or 0 */
    struct cython_names names;
    struct intern_table c_paths;          /* as the debug information has them */
    VECTOR(struct cython_source) sources; /* by their id, less 1; empty if not found */
    struct buffer name;

    /* The first C file whose lines had to be shown, and whether it was there but out of date. */
    const char *unmapped;
    bool stale;
};

void cython_module_init(struct cython_module *module, const struct module_identity *identity,
                        const struct symbol_table *symbols, const struct debug_search *search,
                        int binary_fd);
void cython_module_deinit(struct cython_module *module);

/* Leaves other code's frames alone. A new name is valid until the next call. */
void cython_translate(struct cython_module *module, struct named_frame *frame);

/* Says that C lines are shown, if they are. */
bool cython_put_verdict(const struct cython_module *module, struct buffer *answer);
