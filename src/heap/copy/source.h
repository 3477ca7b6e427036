/* A process's memory, copied from the process itself or from its core, and how to read it. */
#pragma once

#include "cpython/object.h"
#include "dump/dump.h"
#include "heap/copy/image.h"
#include "heap/graph.h"

/* Where a program or a library keeps its variables. */
struct static_data {
    struct image_range range;
    uint64_t file_end; /* the rest starts as zeros */
    const char *name;
};

struct heap_source {
    struct image *image;
    struct objects objects; /* reads the image */
    VECTOR(struct static_data) statics;
    uint64_t budget; /* the bytes of memory that pyweft may take */

    /* These keep the process's files open. */
    struct dump_options file_options;
    struct dump files;
    struct address_space space;
    struct interpreter interpreter;
};

/* `source` needs source_deinit either way. `sysroot` is as in struct dump_options. */
struct error *source_init(struct heap_source *source, uint64_t budget, const char *sysroot)
    must_check;
void source_deinit(struct heap_source *source);

/* Finds the interpreter and the static data in `source->space`. `name` is for messages. */
struct error *source_find_python(struct heap_source *source, struct memory memory, const char *name,
                                 struct heap_facts *facts) must_check;

/* Copies a range, within the budget. What cannot be read is counted in `facts`. */
struct error *source_copy(struct heap_source *source, struct memory memory,
                          struct image_range range, struct heap_facts *facts) must_check;

/* Copies the static data that the process has never changed, and so has no private page of. */
struct error *source_copy_statics(struct heap_source *source, struct memory memory,
                                  struct heap_facts *facts) must_check;
