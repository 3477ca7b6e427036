/* The local variables of a frame, and the names of threads. See object.h. */
#pragma once

#include "cpython/object.h"

struct python_variable {
    struct buffer name, value;
    uint64_t address; /* of the value */
    bool is_argument;
    bool is_positional; /* an argument that is neither keyword-only nor starred */
};

typedef VECTOR(struct python_variable) python_variables;

void python_variables_deinit(python_variables *variables);

/* Appends those that are bound. The frame must not be running. `width` is that of each value. */
void frame_read_variables(const struct objects *objects, uint64_t frame, size_t width,
                          python_variables *variables);

/* Replaces `tables` with each interpreter's `threading._active`, or 0 where it has none. */
void find_thread_tables(const struct objects *objects, object_list *tables);

/* Fills `threads` with each threading.Thread in those, by its pthread_t. */
void read_thread_tables(const struct objects *objects, const object_list *tables,
                        struct map *threads);

/* As object_attribute, in bounded time. */
uint64_t thread_object_attribute(const struct objects *objects, uint64_t thread, const char *name);

/* Appends the name of a threading.Thread. */
void thread_object_read_name(const struct objects *objects, uint64_t thread, struct buffer *name);
