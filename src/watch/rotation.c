#include "watch/rotation.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/copy.h"
#include "capture/write/restart.h"
#include "unwind/location.h"

enum {
    CARRIED_NOTE_LIMIT = 16 /* the first ones are about the recording as a whole */
};

static void carry_process(struct capture_copy *copy, struct process *process)
{
    process->description = copy_process(copy, process->description);
    if (process->id)
        process->id = capture_put_process(copy->to, 0, &process->description);
    code_table_forget_frames(&process->codes);
    slots_rotate(&process->slots, NULL, copy);
}

static void carry_thread(struct capture_copy *copy, struct thread *thread)
{
    if (thread->id) {
        struct capture_thread description = {thread->process->id, (uint32_t)thread->tid,
                                             capture_add_string(copy->to, str_from(thread->name))};
        thread->id = capture_put_thread(copy->to, 0, &description);
    }
    slots_rotate(&thread->slots, thread, copy);
}

/* Last, since the carried stacks decide which modules the new capture has. */
static void carry_modules(struct capture_copy *copy, struct module_table *table)
{
    module_table_drop_idle(table);
    vector_for_each(module, &table->modules) {
        location_forget_all(*module);
        (*module)->capture_id = copy->modules[(*module)->capture_id];
    }
}

/* A root keeps its mounts alive, so only those of living processes are held on. */
static void carry_roots(struct registry *registry)
{
    if (!registry->modules.roots.size)
        return;
    module_table_drop_roots(&registry->modules);
    vector_for_each(thread, &registry->threads) {
        struct root root = ROOT_LOST;
        vector_for_each(mapping, &(*thread)->process->space.mappings) {
            if (!root_is_lost(mapping->module->root))
                continue;
            if (root_is_lost(root))
                root = module_table_root(&registry->modules, (*thread)->tid);
            if (root_is_lost(root))
                break;
            module_set_root(mapping->module, root);
        }
    }
}

static void carry(struct registry *registry, const struct capture *old)
{
    cleanup(capture_copy_deinit) struct capture_copy copy;
    capture_copy_init(&copy, old, registry->writer);
    struct capture_session session = copy_session(&copy);
    session.start_ns = old->end_ns;
    /* The wall clock may have been set since the last time. */
    session.wall_offset_ns = (int64_t)(clock_read(CLOCK_REALTIME) - clock_now());
    capture_set_session(registry->writer, &session);
    for (size_t i = 0; i < MIN(old->notes.size, CARRIED_NOTE_LIMIT); i++)
        capture_add_note(registry->writer, capture_string(old, old->notes.data[i]).data);

    map_for_each(entry, &registry->processes)
        carry_process(&copy, entry->pointer);
    vector_for_each(thread, &registry->threads)
        carry_thread(&copy, *thread);
    slots_rotate(&registry->slots, NULL, &copy);
    carry_modules(&copy, &registry->modules);
    carry_roots(registry);
}

struct error *rotate_capture(struct registry *registry, int old_fd, int new_fd, uint64_t now_ns,
                             void (*finished)(void *context), void *context)
{
    vector_for_each(thread, &registry->threads)
        slots_end(&(*thread)->slots, SLOTS_ROTATION, *thread, now_ns);
    map_for_each(entry, &registry->processes)
        slots_end(&((struct process *)entry->pointer)->slots, SLOTS_ROTATION, NULL, now_ns);
    slots_end(&registry->slots, SLOTS_ROTATION, NULL, now_ns);
    registry_forget(registry, UINT64_MAX);
    TRY(capture_writer_finish(registry->writer, now_ns));
    cleanup(capture_deinit) struct capture old = {0};
    TRY(capture_open_recorded(old_fd, "the last capture", &old));
    if (!old.complete)
        return error_new("cannot read the last capture back");
    finished(context);
    capture_writer_restart(registry->writer, new_fd);
    carry(registry, &old);
    return NULL;
}
