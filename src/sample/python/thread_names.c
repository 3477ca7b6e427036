#include "sample/python/thread_names.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "cpython/variables.h"
#include "sample/tracker.h"

enum {
    INTERVAL_NS = 4 * NS_PER_MS,
    INTERVAL_PER_THREAD_NS = 20 * NS_PER_US, /* as each pass looks through all of them */
    PASS_LIMIT_NS = 2 * NS_PER_MS,
    SHARE = 100,                       /* one part in this many of a CPU */
    CREDIT_LIMIT_NS = 100 * NS_PER_MS, /* enough for a pool of some thousand threads at once */
    TABLE_AGE_NS = 1000 * NS_PER_MS,   /* after that, a subinterpreter may have brought another */
};

struct naming {
    uint64_t last_ns;
    int64_t spent_ns; /* CPU time, less the share that has been earned since */
    struct memory_cache memory;
};

/* Finding a process's tables takes a search of sys.modules, so they are kept for a while. */
struct known_tables {
    object_list tables;
    uint64_t found_ns;
};

static void deinit_naming(void *state)
{
    memory_cache_deinit(&((struct naming *)state)->memory);
}

static void deinit_tables(void *state)
{
    object_list_deinit(&((struct known_tables *)state)->tables);
}

static uint64_t *due_ns(struct thread *thread)
{
    static const struct slot_type type = {sizeof(uint64_t), .is_permanent = true};
    return thread_slot(thread, &type);
}

static bool is_due(struct thread *thread, uint64_t now_ns)
{
    return thread->id && thread->thread_pointer && thread->tid != thread->process->pid &&
           thread->process->interpreter.is_live && now_ns >= *due_ns(thread);
}

/* The pthread_t that an ended thread had may be a new one's, so the object's own id decides. */
static void name_thread(struct thread *thread, const struct objects *objects, uint64_t object)
{
    struct process_status status;
    uint64_t id;
    if (!object_read_unsigned(objects, thread_object_attribute(objects, object, "_native_id"),
                              &id) ||
        (id != (uint64_t)thread->tid &&
         !(procfs_status(thread->tid, &status) && id == (uint64_t)status.inner_id)))
        return;
    cleanup(buffer_deinit) struct buffer name = {0};
    thread_object_read_name(objects, object, &name);
    thread_set_python_name(thread, buffer_str(&name));
}

static void name_threads(struct process *process, struct memory_cache *cache, uint64_t now_ns)
{
    static const struct slot_type type = {sizeof(struct known_tables), .deinit = deinit_tables,
                                          .is_permanent = true};
    struct known_tables *known = process_slot(process, &type);
    struct memory memory = process_memory(process);
    memory_cache_plan(cache, memory, &(memory_footprint){0});
    memory.cache = cache;
    struct objects objects = objects_of(&process->interpreter, memory);
    uint64_t start_ns = clock_now();
    if (!known->tables.size || !*vector_last(&known->tables) ||
        now_ns > known->found_ns + TABLE_AGE_NS) {
        find_thread_tables(&objects, &known->tables);
        known->found_ns = now_ns;
    }
    cleanup(map_deinit) struct map by_pointer = {0};
    read_thread_tables(&objects, &known->tables, &by_pointer);

    /* A list that took long to read is worth using for as long again. */
    uint64_t listed_ns = clock_now(), end_ns = listed_ns + MAX(PASS_LIMIT_NS, listed_ns - start_ns);
    map_for_each(entry, &process->threads) {
        struct thread *thread = entry->pointer;
        if (!is_due(thread, now_ns))
            continue;
        name_thread(thread, &objects, map_get(&by_pointer, thread->thread_pointer));
        /* It may not have told `threading` of itself yet, or may rename itself later. */
        uint64_t age_ns = now_ns - MIN(now_ns, thread->since_ns);
        *due_ns(thread) = now_ns + (thread->has_python_name ? 3 * age_ns + NS_PER_S / 10 : age_ns);
        if (clock_now() > end_ns)
            break;
    }
}

void thread_names_update(struct tracker *tracker, uint64_t now_ns)
{
    static const struct slot_type type = {sizeof(struct naming), .deinit = deinit_naming,
                                          .is_permanent = true};
    struct registry *registry = tracker->registry;
    if (tracker->is_frugal || registry->threads.size <= registry->processes.size)
        return;
    struct naming *naming = registry_slot(registry, &type);
    if (now_ns <
        naming->last_ns + MAX(INTERVAL_NS, registry->threads.size * INTERVAL_PER_THREAD_NS))
        return;
    naming->spent_ns = MAX(naming->spent_ns - (int64_t)((now_ns - naming->last_ns) / SHARE), 0);
    naming->last_ns = now_ns;
    /* From a place that varies, so that a process with many new threads starves no other. */
    for (size_t i = 0; naming->spent_ns < CREDIT_LIMIT_NS && i < registry->threads.size; i++) {
        struct thread *thread =
            registry->threads.data[(now_ns / NS_PER_US + i) % registry->threads.size];
        if (!is_due(thread, now_ns))
            continue;
        uint64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        name_threads(thread->process, &naming->memory, now_ns);
        naming->spent_ns += (int64_t)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start_ns);
        return;
    }
}
