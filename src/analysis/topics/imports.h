/*
 * Imports as a tree: an import is below the one during which it began. A trace has an event for
 * each. In samples, the modules are those whose bodies are on the stack below importlib.
 */
#pragma once

#include "analysis/totals/breakdown.h"

struct imports {
    struct breakdown breakdown; /* an entry a module; in the tree, calls are imports */
    struct function *modules;   /* what the entries point to */
    struct intern_table names;
};

void imports_init(struct imports *imports, struct view *view);
void imports_deinit(struct imports *imports);
