/*
 * Qualified names from the nesting of DIEs. gcc gives no linkage name to a C++ function with
 * internal linkage, nor rustc to any with line tables only, and their plain names are ambiguous.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"

/* Appends a name such as (anonymous namespace)::Grid::step. */
void dwarf_put_qualified_name(Dwarf_Die *function, struct buffer *name);

/* Whether the names in that unit's language have scopes. */
bool dwarf_unit_has_scopes(Dwarf_Die *unit);
