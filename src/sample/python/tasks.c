#include "sample/python/tasks.h"

#include <xxhash.h>

#include "base/cleanup.h"
#include "capture/event_names.h"
#include "sample/python/suspended.h"

enum {
    NAME_COUNT_LIMIT = 1 << 15, /* of the names that asyncio makes up, and of all others */
    AWAITER_LIMIT = 16,
};

/* Of a capture. Names are counted, because a server may make up millions. */
struct task_reader {
    struct map name_ids; /* hash -> string id */
    size_t name_counts[2];
    struct memory_cache memory;
};

static void deinit_reader(void *state)
{
    map_deinit(&((struct task_reader *)state)->name_ids);
    memory_cache_deinit(&((struct task_reader *)state)->memory);
}

static struct task_reader *reader_of(struct tracker *tracker)
{
    static const struct slot_type type = {sizeof(struct task_reader), .deinit = deinit_reader};
    return registry_slot(tracker->registry, &type);
}

struct objects task_objects(struct tracker *tracker, const struct thread *thread)
{
    struct memory memory = memory_of(thread->tid);
    memory_cache_plan(&reader_of(tracker)->memory, memory, &(memory_footprint){0});
    memory.cache = &reader_of(tracker)->memory;
    return objects_of(&thread->process->interpreter, memory);
}

static string_id add_name(struct tracker *tracker, struct str name, bool is_default)
{
    struct task_reader *reader = reader_of(tracker);
    uint64_t hash = XXH3_64bits(name.data, name.size);
    string_id id = (string_id)map_get(&reader->name_ids, hash);
    if (id || !name.size)
        return id;
    if (reader->name_counts[is_default] == NAME_COUNT_LIMIT)
        return capture_add_string(tracker->writer, str_from(is_default ? "Task-*" : "*"));
    reader->name_counts[is_default]++;
    id = capture_add_string(tracker->writer, name);
    map_put(&reader->name_ids, hash, id);
    return id;
}

string_id task_name(struct tracker *tracker, const struct objects *objects,
                    const struct asyncio_task *task)
{
    cleanup(buffer_deinit) struct buffer name = {0};
    bool is_default;
    return asyncio_task_name(objects, task, &name, &is_default)
               ? add_name(tracker, buffer_str(&name), is_default)
               : 0;
}

void task_awaiters(struct tracker *tracker, struct process *process, const struct objects *objects,
                   uint64_t awaiter, struct task_identity *identity)
{
    const struct asyncio_layout *layout = task_layout(process);
    struct asyncio_task chain[AWAITER_LIMIT];
    size_t count = 0;
    cleanup(buffer_deinit) struct buffer names = {0};
    bool has_default = false;
    for (; count < AWAITER_LIMIT && asyncio_read_task(objects, layout, awaiter, &chain[count]);
         count++) {
        bool is_default = false;
        if (count)
            buffer_put_u8(&names, '\n');
        if (!asyncio_task_name(objects, &chain[count], &names, &is_default))
            buffer_put_u8(&names, '?');
        has_default |= is_default;
        awaiter = asyncio_awaiter(objects, layout, awaiter);
    }
    auto_vector frame_list frames = {0};
    bool is_whole = true;
    while (count > 0 && is_whole)
        is_whole = suspended_add_coroutine(process, chain[--count].coroutine, &frames);
    identity->awaited_by = add_name(tracker, buffer_str(&names), has_default);
    identity->await_stack =
        is_whole && frames.size ? capture_add_stack(tracker->writer, frames.data, frames.size) : 0;
}

void task_add_fields(struct tracker *tracker, const struct task_identity *identity,
                     struct capture_event *event)
{
    if (identity->name)
        event_add(tracker->writer, event, FIELD_TASK, identity->name);
    if (identity->awaited_by)
        event_add(tracker->writer, event, FIELD_AWAITED_BY, identity->awaited_by);
    if (identity->await_stack)
        event_add(tracker->writer, event, FIELD_AWAIT_STACK, identity->await_stack);
}
