/*
 * GDB's JIT interface, through which LLVM, and so Numba, names its code without being asked to. A
 * library keeps a list of ELF images in memory, so they have to be read while the process lives.
 */
#pragma once

#include "target/address_space.h"
#include "target/memory.h"

/*
 * Call it for each sample in the anonymous module `code`. After one at a new address, it reads what
 * has been registered since the last time: at once, unless that was only just now.
 */
void gdb_jit_update(struct module *code, bool is_new_address, const struct address_space *space,
                    struct memory memory);

/* All that was read for the module, as a perf map. */
struct str gdb_jit_map(const struct module *code);
