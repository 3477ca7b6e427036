#include "alloc/guest.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/live_thread.h"

enum {
    READ_INTERVAL_NS = 20 * NS_PER_MS,
    WAITING_INTERVAL_NS = NS_PER_MS,
    CHECK_INTERVAL_NS = 100 * NS_PER_MS,
    /* For the dynamic loader to come to a preloaded agent. */
    LOADING_NS = 2000 * NS_PER_MS,
    PAGE_OF_ARGUMENTS = 4096,
};

/* Each exec puts the stack somewhere else, unless addresses are not randomised. */
static struct process *meet_process(void *context, const struct process_entry *entry)
{
    struct guest *guest = context;
    struct process *process = registry_process(guest->sampler->registry, (pid_t)entry->pid);
    if (process && process->has_program && entry->start_ns < guest->known_ns &&
        entry->main_stack_top - process->space.main_stack_top < PAGE_OF_ARGUMENTS)
        return process;
    guest->is_waiting |= clock_now() - entry->start_ns < CHECK_INTERVAL_NS;
    return NULL;
}

static bool has_gone(const struct process_entry *entry)
{
    uint64_t image = 0;
    errno = 0;
    memory_read(memory_of(live_thread((pid_t)entry->pid)), entry->image_address, &image,
                sizeof image);
    return image != entry->image && errno != EPERM;
}

/* A process that is killed does not wait for pyweft, and its last blocks may be what killed it. */
static void read_last_blocks(void *context, struct process *process)
{
    if (link_process(process))
        link_read(&((struct guest *)context)->link, clock_now());
}

struct error *guest_init(struct guest *guest, struct sampler *sampler, bool may_stop)
{
    static const struct link_client client = {meet_process, .has_gone = has_gone};
    *guest = (struct guest){.sampler = sampler};
    TRY(link_init(&guest->link, sampler->tracker, &client, guest));
    sampler->registry->on_end = read_last_blocks;
    sampler->registry->on_end_context = guest;
    return loader_init(&guest->loader, &guest->link, may_stop);
}

void guest_deinit(struct guest *guest)
{
    guest->link.tracker->registry->on_end = NULL;
    loader_deinit(&guest->loader);
    link_deinit(&guest->link);
}

void guest_enter(struct guest *guest, pid_t pid, bool launched)
{
    struct sampler *sampler = guest->sampler;
    guest->link.control->only_pid = sampler->options.follow_children ? 0 : (uint32_t)pid;
    if (launched) {
        loader_prepare_command(&guest->loader, sampler->options.program, &sampler->preloading);
        return;
    }
    cleanup(pid_list_deinit) pid_list tree = {0};
    vector_push(&tree, pid);
    for (size_t next = 0; next < tree.size; next++) {
        if (tree.data[next] == getpid())
            continue;
        cleanup(pid_list_deinit) pid_list children = {0};
        loader_attach_unknown(&guest->loader, tree.data[next]);
        if (sampler->options.follow_children)
            procfs_children(tree.data[next], &children);
        vector_for_each(child, &children)
            vector_push(&tree, *child);
    }
}

/* A process that runs with no agent is given one if that can be done, or else remarked on. */
static void check_processes(struct guest *guest, uint64_t now_ns)
{
    uint64_t grace_ns = guest->loader.attached_ns ? CHECK_INTERVAL_NS : LOADING_NS;
    guest->next_check_ns = now_ns + CHECK_INTERVAL_NS;
    map_for_each(entry, &guest->sampler->registry->processes) {
        struct process *process = entry->pointer;
        const struct linked_process *linked = link_process(process);
        if (!process->has_program || (linked && !linked->entry->has_left))
            continue;
        bool runs = false;
        map_for_each(each, &process->threads) {
            const struct thread *thread = each->pointer;
            runs |= now_ns < thread->active_until_ns && now_ns > thread->since_ns + grace_ns;
        }
        if (runs)
            loader_note_outside(&guest->loader, process, now_ns);
    }
    loader_continue(&guest->loader);
}

uint64_t guest_advance(struct guest *guest, uint64_t now_ns)
{
    guest->is_waiting = false;
    link_read(&guest->link, now_ns);
    guest->known_ns = now_ns;
    if (now_ns >= guest->next_check_ns && !guest->is_waiting)
        check_processes(guest, now_ns);
    return now_ns + (guest->is_waiting ? WAITING_INTERVAL_NS : READ_INTERVAL_NS);
}
