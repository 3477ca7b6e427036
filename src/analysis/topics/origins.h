/* A profile by the module, the package or the thread that its amounts are in. */
#pragma once

#include "analysis/totals/profile.h"

enum origin_kind {
    ORIGIN_MODULE,  /* a Python module, a native library or the kernel */
    ORIGIN_PACKAGE, /* the interpreter, system libraries and the kernel count for their caller's */
    ORIGIN_THREAD,  /* needs a view with `threads` */
};

struct origin_total {
    struct str name;
    uint64_t self, total;
};

struct origin_totals {
    VECTOR(struct origin_total) list; /* the largest self amount first */
    struct intern_table names;
};

/* `profile` has the shape TREE_WHOLE. */
void origin_totals_init(struct origin_totals *origins, const struct profile *profile,
                        enum origin_kind kind);
void origin_totals_deinit(struct origin_totals *origins);
