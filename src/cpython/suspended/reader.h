/*
 * What the readers of suspended tasks and greenlets share. None of them stops the process, and all
 * are for the host's word size and byte order.
 */
#pragma once

#include "cpython/layout.h"
#include "cpython/object.h"
#include "target/recheck.h"

enum {
    WORD_SIZE = sizeof(uint64_t),
    INTERPRETER_LIMIT = 64,
    SUSPENDED_DEPTH_LIMIT = 2048, /* frames; a deeper stack is not read */
};

/* For one process. Start with a zeroed one, and set `objects` before each use. */
struct suspended_reader {
    struct objects objects;

    /* What was read last. It is true only if the recheck holds once everything has been read. */
    object_list frames; /* outermost first */
    uint64_t span;      /* see span.h; or 0 */
    struct recheck recheck;

    struct map roles; /* type -> enum object_role */
    /* Offsets in private structures, which the first object that is met gives away. */
    uint32_t task_coroutine, greenlet_frame;
};

void suspended_reader_deinit(struct suspended_reader *reader);

/* Forgets what was read last. */
void suspended_reader_begin(struct suspended_reader *reader);

/* Its PyInterpreterState, or 0. */
uint64_t main_interpreter(const struct objects *objects);

/* What an object is, by its type and the bases of that. */
enum object_role {
    ROLE_OTHER = 1,
    ROLE_COROUTINE,
    ROLE_GENERATOR, /* also an asynchronous one */
    ROLE_WRAPPER,   /* an awaitable whose first field is what it runs */
    ROLE_TASK,      /* of asyncio's C module */
    ROLE_FRAME,
    ROLE_GREENLET,
    ROLE_HUB, /* the greenlet that runs gevent's loop */
    ROLE_CONTEXT,
    ROLE_NODE_OF_PAIRS, /* these two make up the tree of a context's variables */
    ROLE_NODE_OF_NODES,
    ROLE_SPAN,
    ROLE_SOCKET,
    ROLE_UV_STREAM, /* these three are uvloop's */
    ROLE_UV_TLS_TRANSPORT,
    ROLE_UV_TLS_PROTOCOL,
};

enum object_role role_of_type(struct suspended_reader *reader, uint64_t type);
enum object_role role_of_object(struct suspended_reader *reader, uint64_t object);

/* The address of the field at that place after an object's head. */
static inline uint64_t field_after_head(const struct suspended_reader *reader, uint64_t object,
                                        size_t index)
{
    return object + reader->objects.layout->type + (1 + index) * WORD_SIZE;
}

static inline uint64_t read_word(const struct suspended_reader *reader, uint64_t address)
{
    return object_field(&reader->objects, address, 0);
}

/* Reads something that the result depends on. */
static inline uint64_t read_checked(struct suspended_reader *reader, uint64_t address, size_t size)
{
    return recheck_read(&reader->recheck, reader->objects.memory, address, size);
}

/* Appends an interpreter frame, and has its code and position rechecked. */
void suspended_add_frame(struct suspended_reader *reader, uint64_t frame);
