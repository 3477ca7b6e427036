#include "sample/python/suspended.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "cpython/suspended/coroutine.h"
#include "cpython/suspended/greenlet.h"
#include "cpython/suspended/socket.h"
#include "cpython/suspended/span.h"
#include "sample/waits/names.h"
#include "target/proc/descriptors.h"

enum {
    ATTEMPTS = 3,
    CACHE_BLOCK_LIMIT = 4096,
    SET_SEARCH_INTERVAL_NS = 1000 * NS_PER_MS,
};

struct process_state {
    struct suspended_reader reader;
    struct asyncio_layout layout;
    uint64_t searched_version; /* of the address space, plus 1 */
    uint64_t task_set, next_search_ns;
};

static void deinit_state(void *state)
{
    suspended_reader_deinit(&((struct process_state *)state)->reader);
}

static struct process_state *state_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct process_state), .deinit = deinit_state,
                                          .is_permanent = true};
    return process_slot(process, &type);
}

const struct asyncio_layout *task_layout(struct process *process)
{
    struct process_state *known = state_of(process);
    if (!known->layout.task_size && process->interpreter.process.layout.frame_stack_pointer &&
        known->searched_version != process->space.version + 1) {
        known->searched_version = process->space.version + 1;
        asyncio_find_layout(&process->interpreter, &process->space, &known->layout);
    }
    return &known->layout;
}

static void deinit_cache(void *state)
{
    memory_cache_deinit(state);
}

struct suspended_reader *suspended_reader_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct memory_cache), .deinit = deinit_cache,
                                          .is_permanent = true};
    struct memory memory = process_memory(process);
    struct memory_cache *cache = registry_slot(process->registry, &type);
    memory_cache_plan(cache, memory, &(memory_footprint){0});
    memory.cache = cache;
    struct suspended_reader *reader = &state_of(process)->reader;
    reader->objects = objects_of(&process->interpreter, memory);
    return reader;
}

bool suspended_list_tasks(struct process *process, object_list *handles)
{
    struct process_state *state = state_of(process);
    if (!state->task_set && clock_now() >= state->next_search_ns) {
        state->task_set = task_find_set(&suspended_reader_of(process)->objects);
        state->next_search_ns = clock_now() + SET_SEARCH_INTERVAL_NS;
    }
    const struct asyncio_layout *layout = task_layout(process);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct objects objects = suspended_reader_of(process)->objects;
        if (!layout->task_size) /* the table of a set is best read whole */
            objects.memory.cache = NULL;
        handles->size = 0;
        if (task_list_all(&objects, layout, state->task_set, SUSPENDED_LIMIT, handles))
            return true;
        if (handles->size >= SUSPENDED_LIMIT)
            break;
    }
    return false;
}

void suspension_deinit(struct suspension *suspension)
{
    vector_deinit(&suspension->frames);
    buffer_deinit(&suspension->labels);
    buffer_deinit(&suspension->peer);
}

/* `entries` are of the reader's frames. */
static void name_peer(struct process *process, struct suspended_reader *reader,
                      const python_entries *entries, struct buffer *name)
{
    struct code_name names[SOCKET_FRAME_COUNT] = {0};
    for (size_t i = 0; i < MIN(entries->size, SOCKET_FRAME_COUNT); i++) {
        uint64_t code = entries->data[entries->size - 1 - i].value;
        names[i] = (struct code_name){code_table_part(&process->codes, code, CODE_FILE),
                                      code_table_part(&process->codes, code, CODE_NAME)};
    }
    int fd = process->core ? -1 : suspended_socket(reader, names);
    struct descriptors found = {.count = 1, .use = USES_SOCKET};
    if (fd >= 0 && descriptor_read(sockets_of(process), process_reader(process), fd, found.list))
        descriptors_put_name(&found, name);
}

/* Appends the reader's frames, unless any of what it has read has changed since. `peer` may be
 * NULL. */
static bool confirm(struct process *process, struct suspended_reader *reader, frame_list *frames,
                    struct buffer *peer)
{
    struct tracker *tracker = tracker_of(process->registry);
    auto_vector python_entries entries = {0};
    vector_for_each(address, &reader->frames) {
        struct python_entry entry;
        if (!walker_read_frame(tracker->walker, &process->interpreter.process,
                               reader->objects.memory.cache, &process->codes, *address, &entry) ||
            !code_table_has(&process->codes, entry.value))
            return false;
        entry.flags = 0;
        vector_push(&entries, entry);
    }
    if (peer)
        name_peer(process, reader, &entries, peer);
    if (!recheck_holds(&reader->recheck, reader->objects.memory))
        return false;
    vector_for_each(entry, &entries)
        vector_push(frames, code_table_frame(&process->codes, tracker->writer, entry));
    return true;
}

static void read_suspension(struct process *process, uint64_t handle, bool is_greenlet,
                            struct suspension *suspension)
{
    struct suspended_reader *reader = &state_of(process)->reader;
    frame_list *frames = &suspension->frames;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (attempt || reader->objects.memory.cache->blocks.size > CACHE_BLOCK_LIMIT)
            suspended_reader_of(process);
        enum greenlet_state state = is_greenlet ? greenlet_read(reader, handle)
                                    : task_read_suspended(reader, handle, &suspension->task)
                                        ? GREENLET_SUSPENDED
                                        : GREENLET_OTHER;
        suspension->is_gone = state == GREENLET_GONE;
        suspension->stack = 0;
        suspension->labels.size = suspension->peer.size = frames->size = 0;
        if (state != GREENLET_SUSPENDED && !reader->frames.size)
            return;
        span_read_labels(reader, reader->span, SPAN_OPEN_NOW, &suspension->labels);
        if (state == GREENLET_SUSPENDED && confirm(process, reader, frames, &suspension->peer)) {
            suspension->stack =
                capture_add_stack(process->registry->writer, frames->data, frames->size);
            return;
        }
    }
}

void suspended_read_task(struct process *process, uint64_t handle, struct suspension *suspension)
{
    read_suspension(process, handle, false, suspension);
}

void suspended_read_greenlet(struct process *process, uint64_t greenlet,
                             struct suspension *suspension)
{
    read_suspension(process, greenlet, true, suspension);
}

bool suspended_add_coroutine(struct process *process, uint64_t coroutine, frame_list *frames)
{
    struct suspended_reader *reader = &state_of(process)->reader;
    suspended_reader_begin(reader);
    return coroutine_read_frames(reader, coroutine) && confirm(process, reader, frames, NULL);
}
