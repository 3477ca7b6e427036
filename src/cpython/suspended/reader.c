#include "cpython/suspended/reader.h"

enum {
    TYPE_LIMIT = 1 << 14,
    BASE_LIMIT = 16,
};

void suspended_reader_deinit(struct suspended_reader *reader)
{
    object_list_deinit(&reader->frames);
    recheck_deinit(&reader->recheck);
    map_deinit(&reader->roles);
}

void suspended_reader_begin(struct suspended_reader *reader)
{
    reader->frames.size = reader->span = 0;
    recheck_clear(&reader->recheck);
}

/* It is listed last. */
uint64_t main_interpreter(const struct objects *objects)
{
    uint64_t last = 0;
    uint64_t next = object_field(objects, objects->runtime, objects->python->runtime_interpreters);
    for (int i = 0; next && i < INTERPRETER_LIMIT; i++) {
        last = next;
        next = object_field(objects, last, objects->python->interpreter_next);
    }
    return last;
}

static enum object_role role_of_name(const struct object_type *type)
{
    static const struct {
        const char *name;
        enum object_role role;
    } roles[] =
        {
            {"coroutine", ROLE_COROUTINE},
            {"generator", ROLE_GENERATOR},
            {"async_generator", ROLE_GENERATOR},
            {"coroutine_wrapper", ROLE_WRAPPER},
            {"async_generator_asend", ROLE_WRAPPER},
            {"async_generator_athrow", ROLE_WRAPPER},
            {"anext_awaitable", ROLE_WRAPPER},
            {"frame", ROLE_FRAME},
            {"greenlet.greenlet", ROLE_GREENLET},
            {"Context", ROLE_CONTEXT},
            {"_contextvars.Context", ROLE_CONTEXT},
            {"hamt_bitmap_node", ROLE_NODE_OF_PAIRS},
            {"hamt_collision_node", ROLE_NODE_OF_PAIRS},
            {"hamt_array_node", ROLE_NODE_OF_NODES},
        },
      of_any_type[] = {
          {"_asyncio.Task", ROLE_TASK},
          {"_Entered", ROLE_SPAN},
          {"_socket.socket", ROLE_SOCKET},
          {"uvloop.loop.UVStream", ROLE_UV_STREAM},
          {"uvloop.loop._SSLProtocolTransport", ROLE_UV_TLS_TRANSPORT},
          {"uvloop.loop.SSLProtocol", ROLE_UV_TLS_PROTOCOL},
      };
    for (size_t i = 0; type->is_static && i < ARRAY_SIZE(roles); i++) {
        if (strcmp(type->name, roles[i].name) == 0)
            return roles[i].role;
    }
    for (size_t i = 0; i < ARRAY_SIZE(of_any_type); i++) {
        if (strcmp(type->name, of_any_type[i].name) == 0)
            return of_any_type[i].role;
    }
    return ROLE_OTHER;
}

enum object_role role_of_type(struct suspended_reader *reader, uint64_t type)
{
    enum object_role role = (enum object_role)map_get(&reader->roles, type);
    if (role)
        return role;
    role = ROLE_OTHER;
    bool is_hub = false;
    uint64_t base = type;
    struct object_type found;
    for (int i = 0;
         role == ROLE_OTHER && i < BASE_LIMIT && object_read_type(&reader->objects, base, &found);
         i++) {
        role = role_of_name(&found);
        is_hub |= strcmp(found.name, "Hub") == 0;
        base = object_field(&reader->objects, base,
                            python_heap_layout(reader->objects.python)->type_base);
    }
    role = role == ROLE_GREENLET && is_hub ? ROLE_HUB : role;
    if (reader->roles.size == TYPE_LIMIT)
        map_deinit(&reader->roles);
    if (base != type) /* or else it is no type, but may yet become one */
        map_put(&reader->roles, type, role);
    return role;
}

enum object_role role_of_object(struct suspended_reader *reader, uint64_t object)
{
    uint64_t type = object_field(&reader->objects, object, reader->objects.layout->type);
    return type ? role_of_type(reader, type) : ROLE_OTHER;
}

void suspended_add_frame(struct suspended_reader *reader, uint64_t frame)
{
    const struct python_layout *python = reader->objects.python;
    vector_push(&reader->frames, frame);
    read_checked(reader, frame + python->frame_code, WORD_SIZE);
    read_checked(reader, frame + python->frame_instruction,
                 python->minor < 11 ? sizeof(int32_t) : WORD_SIZE);
}
