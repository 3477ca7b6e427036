/* The layouts of the supported CPython versions. */
#pragma once

#include "abi/object_layout.h"
#include "abi/python.h"
#include "architecture/architecture.h"
#include "cpython/heap_layout.h"

/* The most of _Py_DebugOffsets that any version needs read. */
enum {
    DEBUG_OFFSETS_SIZE = 1024
};

/*
 * The layout of CPython 3.`minor`. From 3.13 `debug_offsets` is the interpreter's own table, which
 * overrides ours; before, it is NULL. Fails if the version is unknown or its table makes no sense.
 */
struct error *python_layout_for(const struct architecture *arch, unsigned minor, bool free_threaded,
                                const uint8_t *debug_offsets, struct python_layout *layout,
                                struct object_layout *objects) must_check;

/* `layout` is one that python_layout_for gave. */
const struct heap_layout *python_heap_layout(const struct python_layout *layout);

/* Sets the sizes of the heads from `process->layout`. False if the walker cannot read that much. */
bool python_process_size_heads(struct python_process *process);

/* "3.8 to 3.15", for messages. The caller frees it. */
char *python_supported_versions(void);
