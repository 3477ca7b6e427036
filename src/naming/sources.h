/* Everything that can be found out about one module, from all the files that belong to it. */
#pragma once

#include "naming/job.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/symbol_table.h"

/* Any of the files may be missing. */
struct module_sources {
    struct found_file binary, separate, mini;
    struct symbol_table symbols;
    struct debug_info debug;
};

void module_sources_init(struct module_sources *sources, const struct naming_job *job,
                         const struct debug_search *search);
void module_sources_deinit(struct module_sources *sources);

/* Call it after the lookups, which are what finds damage. Warns about that too. */
void module_sources_put_verdict(struct module_sources *sources, struct naming_job *job);
