#include "cpython/suspended/task.h"

#include "cpython/dict.h"
#include "cpython/suspended/coroutine.h"
#include "cpython/suspended/span.h"

enum {
    WEAK_HANDLE = 1, /* added to the address of a weak reference */
    TASK_WORDS = 28, /* no version's task has its context further in */
    STATE_LIMIT = 1 << 15,
    MODULE_READS = 1 << 18,
    ATTRIBUTE_READS = 1 << 12,
};

uint64_t task_find_set(const struct objects *objects)
{
    uint64_t reads = MODULE_READS;
    struct objects bounded = objects_allowing(objects, &reads);
    uint64_t module = interpreter_module(&bounded, main_interpreter(objects), "asyncio.tasks");
    const char *name = objects->python->minor < 12 ? "_all_tasks" : "_scheduled_tasks";
    return object_attribute(&bounded, object_attribute(&bounded, module, name), "data");
}

/* The list is a ring. A task that ends under the reader is unlinked, which ends the walk. */
static bool list_ring(const struct objects *objects, const struct asyncio_layout *layout,
                      uint64_t head, size_t limit, object_list *handles)
{
    uint64_t node = object_field(objects, head, 0);
    for (; node && node != head && handles->size < limit; node = object_field(objects, node, 0))
        vector_push(handles, node - layout->task_node);
    return node == head;
}

static bool list_threads(const struct objects *objects, const struct asyncio_layout *layout,
                         size_t limit, object_list *handles)
{
    const struct python_layout *python = objects->python;
    bool is_whole = true;
    size_t states = 0;
    uint64_t interpreter = object_field(objects, objects->runtime, python->runtime_interpreters);
    for (int count = 0; interpreter && count < INTERPRETER_LIMIT; count++) {
        for (uint64_t state = object_field(objects, interpreter, python->interpreter_threads);
             state && states++ < STATE_LIMIT;
             state = object_field(objects, state, python->thread_next)) {
            if (object_field(objects, state, (int64_t)layout->thread_loop))
                is_whole &=
                    list_ring(objects, layout, state + layout->thread_tasks, limit, handles);
        }
        interpreter = object_field(objects, interpreter, python->interpreter_next);
    }
    return is_whole;
}

bool task_list_all(const struct objects *objects, const struct asyncio_layout *layout, uint64_t set,
                   size_t limit, object_list *handles)
{
    size_t start = handles->size;
    bool is_whole = !set || object_read_items(objects, set, limit, handles);
    for (size_t i = start; i < handles->size; i++)
        handles->data[i] += WEAK_HANDLE;
    if (layout->task_size)
        is_whole &= list_threads(objects, layout, start + limit, handles);
    return is_whole && handles->size < start + limit;
}

/* The structure is private, but has always had the coroutine, the name and the context in a row. */
static uint32_t find_coroutine_field(struct suspended_reader *reader, uint64_t task)
{
    uint64_t words[TASK_WORDS];
    if (!memory_read_sparse(reader->objects.memory, task, words, sizeof words))
        return 0;
    for (uint32_t i = 0; i + 2 < TASK_WORDS; i++) {
        enum object_kind name = object_kind(&reader->objects, words[i + 1]);
        if ((name == OBJECT_STR || name == OBJECT_INT) &&
            role_of_object(reader, words[i + 2]) == ROLE_CONTEXT &&
            role_of_object(reader, words[i]) == ROLE_COROUTINE)
            return i * WORD_SIZE;
    }
    return 0;
}

static uint64_t attribute(const struct objects *objects, uint64_t object, const char *name)
{
    uint64_t reads = ATTRIBUTE_READS;
    struct objects bounded = objects_allowing(objects, &reads);
    return object_attribute(&bounded, object, name);
}

/* Returns its context. */
static uint64_t read_fields(struct suspended_reader *reader, uint64_t task,
                            struct suspended_task *found)
{
    const struct objects *objects = &reader->objects;
    if (role_of_object(reader, task) != ROLE_TASK) {
        *found = (struct suspended_task){
            {0, attribute(objects, task, "_name"), attribute(objects, task, "_coro")},
            attribute(objects, task, "_loop")};
        return attribute(objects, task, "_context");
    }
    if (!reader->task_coroutine && !(reader->task_coroutine = find_coroutine_field(reader, task)))
        return 0;
    uint64_t fields = task + reader->task_coroutine;
    found->loop = read_word(reader, field_after_head(reader, task, 0));
    found->task.address = task;
    found->task.coroutine = read_checked(reader, fields, WORD_SIZE);
    found->task.name = read_checked(reader, fields + WORD_SIZE, WORD_SIZE);
    return read_checked(reader, fields + WORD_SIZE + WORD_SIZE, WORD_SIZE);
}

bool task_read_suspended(struct suspended_reader *reader, uint64_t handle,
                         struct suspended_task *found)
{
    suspended_reader_begin(reader);
    uint64_t task = handle;
    if (handle & WEAK_HANDLE)
        task = read_checked(reader, field_after_head(reader, handle - WEAK_HANDLE, 0), WORD_SIZE);
    uint64_t context = read_fields(reader, task, found);
    if (!context || !coroutine_read_frames(reader, found->task.coroutine))
        return false;
    if (!reader->span)
        reader->span = span_in_context(reader, context);
    return reader->frames.size;
}

uint64_t loop_thread_pointer(const struct objects *objects, uint64_t loop)
{
    uint64_t id = attribute(objects, loop, "_thread_id"), pointer;
    return !id ? UNKNOWN_THREAD : object_read_unsigned(objects, id, &pointer) ? pointer : 0;
}
