#include "cpython/suspended/socket.h"

#include "cpython/dict.h"

enum {
    READ_LIMIT = 1 << 12,
    WRAPPER_LIMIT = 6,
    CYTHON_FIELD_LIMIT = 48,
    /* In libuv's uv_stream_t, whose layout is part of its ABI. It starts with its owner. */
    UV_STREAM_FD = 184,
};

static const struct socket_wait {
    const char *file;     /* the end of its path */
    const char *function; /* a part of its name */
    uint8_t depth;        /* of the frame, from the innermost */
    uint8_t argument;
    const char *path[2]; /* of attributes, from there to a transport or a socket */
} socket_waits[] = {
    {"/asyncio/streams.py", "_wait_for_data", .path = {"_transport"}},
    {"/asyncio/streams.py", "_drain_helper", .path = {"_transport"}},
    {"/asyncio/selector_events.py", "sock_", .argument = 1},
    {"/aiohttp/streams.py", "_wait", .path = {"_protocol", "transport"}},
    {"/aiohttp/streams.py", "read", .path = {"transport"}},
    {"/anyio/_backends/_asyncio.py", "receive", .depth = 1, .path = {"_transport"}},
    {"/anyio/_backends/_asyncio.py", "send", .depth = 1, .path = {"_transport"}},
    {"/asyncpg/connection.py", "", .path = {"_transport"}},
    {"/asyncpg/prepared_stmt.py", "", .path = {"_connection", "_transport"}},
    {"/gevent/_socketcommon.py", "", .path = {"_sock"}},
    {"/gevent/_socket3.py", "", .path = {"_sock"}},
    {"/gevent/ssl.py", "", .path = {"_sock"}},
    {"/gevent/_ssl3.py", "", .path = {"_sock"}},
};

static const struct socket_wait *find_wait(const struct code_name names[SOCKET_FRAME_COUNT])
{
    for (const struct socket_wait *wait = socket_waits;
         wait < socket_waits + ARRAY_SIZE(socket_waits); wait++) {
        struct str file = names[wait->depth].file, function = names[wait->depth].function;
        size_t size = strlen(wait->file);
        if (file.size >= size && memcmp(file.data + file.size - size, wait->file, size) == 0 &&
            memmem(function.data, function.size, wait->function, strlen(wait->function)))
            return wait;
    }
    return NULL;
}

static uint64_t attribute(const struct objects *objects, uint64_t object, const char *name)
{
    return object_attribute(objects, object, name)
               ?: object_field(objects, object_slot(objects, object, name), 0);
}

/* Cython's fields have no names at run time, so they are told apart by their types. */
static uint64_t field_with_role(struct suspended_reader *reader, uint64_t object,
                                enum object_role role)
{
    const struct objects *objects = &reader->objects;
    uint64_t type = object_field(objects, object, objects->layout->type);
    uint64_t end = object + object_field(objects, type, objects->layout->type_basic_size);
    for (size_t i = 0; i < CYTHON_FIELD_LIMIT && field_after_head(reader, object, i) < end; i++) {
        uint64_t field = read_word(reader, field_after_head(reader, object, i));
        if (role_of_object(reader, field) == role)
            return field;
    }
    return 0;
}

static int descriptor_of(struct suspended_reader *reader, const struct objects *bounded,
                         uint64_t object)
{
    for (int i = 0; object && i < WRAPPER_LIMIT; i++) {
        switch (role_of_object(reader, object)) {
        case ROLE_SOCKET:
            return (int)read_checked(reader, field_after_head(reader, object, 0), sizeof(int));
        case ROLE_UV_STREAM: { /* its table of methods comes first */
            uint64_t handle = read_checked(reader, field_after_head(reader, object, 1), WORD_SIZE);
            return read_word(reader, handle) == object
                       ? (int)read_checked(reader, handle + UV_STREAM_FD, sizeof(int))
                       : -1;
        }
        case ROLE_UV_TLS_TRANSPORT:
            object = field_with_role(reader, field_with_role(reader, object, ROLE_UV_TLS_PROTOCOL),
                                     ROLE_UV_STREAM);
            break;
        default: /* one of asyncio's transports, which may have TLS around another */
            object = attribute(bounded, object, "_sock")
                         ?: attribute(bounded, attribute(bounded, object, "_ssl_protocol"),
                                      "_transport");
        }
    }
    return -1;
}

int suspended_socket(struct suspended_reader *reader,
                     const struct code_name names[SOCKET_FRAME_COUNT])
{
    const struct socket_wait *wait = find_wait(names);
    if (!wait)
        return -1;
    uint64_t reads = READ_LIMIT;
    struct objects bounded = objects_allowing(&reader->objects, &reads);
    uint64_t slot = reader->frames.data[reader->frames.size - 1 - wait->depth] +
                    bounded.layout->frame_locals + (uint64_t)wait->argument * WORD_SIZE;
    uint64_t object = object_of_reference(&bounded, read_checked(reader, slot, WORD_SIZE));
    if (object_is(&bounded, object, "cell"))
        object = object_field(&bounded, object, bounded.layout->cell_value);
    for (size_t i = 0; i < ARRAY_SIZE(wait->path) && wait->path[i]; i++)
        object = attribute(&bounded, object, wait->path[i]);
    return descriptor_of(reader, &bounded, object);
}
