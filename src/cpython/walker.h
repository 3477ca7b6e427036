/* The walker of abi/walk/python_walk.h, run in pyweft on another process's memory. */
#pragma once

#include "abi/machine.h"
#include "cpython/code_table.h"
#include "target/memory.h"

typedef VECTOR(struct python_entry) python_entries;

struct walker;

struct walker *walker_create(void);
void walker_destroy(struct walker *walker);

/*
 * Replaces `entries` with the Python stack of the thread that has these registers, reading through
 * `memory`. New code objects go into `codes`. Returns the number of structures visited.
 */
uint64_t walker_walk(struct walker *walker, const struct python_process *process,
                     const struct registers *registers, struct python_hint *hint,
                     struct memory_cache *memory, struct code_table *codes,
                     python_entries *entries);

/* Of the last walk: one for each of its PYTHON_FRAME entries. */
const uint64_t *walker_frame_addresses(const struct walker *walker);

/* Those of the last walk. */
struct python_notes walker_notes(const struct walker *walker);

/* Identifies the suspended frame at `address`, as a walk would. False if there is none to show. */
bool walker_read_frame(struct walker *walker, const struct python_process *process,
                       struct memory_cache *memory, struct code_table *codes, uint64_t address,
                       struct python_entry *entry);

/* Reads one part of a code object from a live process, finding its span anew from its `object`. */
bool walker_read_part(struct walker *walker, const struct python_process *process, pid_t id,
                      struct python_code *code, enum python_code_part part,
                      struct buffer *contents);
