/* How much of one binary keeps frame pointers. */
#pragma once

#include "architecture/fp_usage.h"
#include "symbols/symbol_table.h"

enum {
    OFFENDER_LIMIT = 3
};

struct share {
    char *path;
    const struct architecture *arch;
    const struct frame_layout *layout; /* that of most code that keeps one, or NULL */
    bool is_interpreter;
    uint64_t bytes[FP_USAGE_COUNT], functions[FP_USAGE_COUNT];
    char *offenders[OFFENDER_LIMIT]; /* the largest functions that break the chain, or NULL */
};

/* `share` needs share_deinit. */
void share_measure(struct share *share, const struct frame_tables *tables, const char *path);
void share_deinit(struct share *share);

/* Of the code that needs a frame, by size. It is 100 if none does. */
double share_percent(const struct share *share);

/* False if too little of the code could be judged for that to mean anything. */
bool share_is_known(const struct share *share);

bool share_passes(const struct share *share, double threshold);

/* As a symbol has it, or else "+0xOFFSET". The caller frees it. */
char *share_name_function(const struct symbol_table *symbols, uint64_t start, uint64_t address);
