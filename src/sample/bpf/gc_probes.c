#include "sample/bpf/gc_probes.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "symbols/static_probe.h"

enum {
    ATTACHMENT_LIMIT = 32,
    /* A child that lives no longer than this is not worth it. */
    CHILD_AGE_NS = 200 * NS_PER_MS,
    PROBE_COUNT = 2,
};

/* The start comes last, so that no collection is seen to begin and never to end. */
static const char *const probe_names[PROBE_COUNT] = {"gc__done", "gc__start"};
static const char *const program_names[PROBE_COUNT] = {"on_gc_done", "on_gc_start"};

enum attachment_state {
    ATTACHMENT_FREE,
    ATTACHMENT_WANTED,
    ATTACHMENT_MADE, /* or failed */
    ATTACHMENT_UNWANTED,
};

/* It stays with a process through exec. */
struct attachment {
    enum attachment_state state; /* under the lock; the rest belongs to whoever acts next */
    pid_t pid;
    process_id process;
    int file;
    struct static_probe probes[PROBE_COUNT];
    struct bpf_link *links[PROBE_COUNT];
};

/* A process's slot. */
struct probe_plan {
    uint64_t due_ns;
    bool is_decided;
};

static const struct slot_type plan_slot = {sizeof(struct probe_plan), .is_permanent = true};

struct gc_probes {
    const struct sampler_object *shared;
    struct bpf_object *object;
    bool has_tried_loading, has_thread, is_ending;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct attachment attachments[ATTACHMENT_LIMIT];
};

static void attach(struct gc_probes *probes, struct attachment *attachment)
{
    if (!probes->has_tried_loading)
        probes->object = sampler_object_load_probes(probes->shared);
    probes->has_tried_loading = true;
    auto_free char *path = xasprintf("/proc/self/fd/%d", attachment->file);
    for (int i = 0; probes->object && i < PROBE_COUNT; i++) {
        const struct static_probe *probe = &attachment->probes[i];
        LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = probe->semaphore_offset);
        attachment->links[i] = bpf_program__attach_uprobe_opts(
            bpf_object__find_program_by_name(probes->object, program_names[i]), attachment->pid,
            path, probe->offset, &options);
        if (!attachment->links[i])
            break;
    }
}

static void *destroy_link(void *link)
{
    bpf_link__destroy(link);
    return NULL;
}

/*
 * Each removal waits a tenth of a second for the kernel's readers. Nothing here depends on that,
 * and pyweft cannot exit before it is over.
 */
static void detach(struct attachment *attachment)
{
    for (int i = 0; i < PROBE_COUNT; i++) {
        struct bpf_link *link = attachment->links[i];
        pthread_t thread;
        if (link && pthread_create(&thread, NULL, destroy_link, link) == 0)
            pthread_detach(thread);
        else
            destroy_link(link);
        attachment->links[i] = NULL;
    }
    cleanup_close(&attachment->file);
    attachment->file = -1;
}

static struct attachment *find_state(struct gc_probes *probes, enum attachment_state state)
{
    for (size_t i = 0; i < ATTACHMENT_LIMIT; i++) {
        if (probes->attachments[i].state == state)
            return &probes->attachments[i];
    }
    return NULL;
}

static void *serve(void *argument)
{
    struct gc_probes *probes = argument;
    pthread_mutex_lock(&probes->lock);
    while (!probes->is_ending) {
        struct attachment *wanted = find_state(probes, ATTACHMENT_WANTED);
        struct attachment *next = wanted ? wanted : find_state(probes, ATTACHMENT_UNWANTED);
        if (!next) {
            pthread_cond_wait(&probes->has_work, &probes->lock);
            continue;
        }
        pthread_mutex_unlock(&probes->lock);
        if (wanted)
            attach(probes, next);
        else
            detach(next);
        pthread_mutex_lock(&probes->lock);
        next->state = wanted ? ATTACHMENT_MADE : ATTACHMENT_FREE;
    }
    pthread_mutex_unlock(&probes->lock);
    return NULL;
}

struct gc_probes *gc_probes_create(const struct sampler_object *object)
{
    struct gc_probes *probes = xcalloc(1, sizeof *probes);
    probes->shared = object;
    pthread_mutex_init(&probes->lock, NULL);
    pthread_cond_init(&probes->has_work, NULL);
    for (size_t i = 0; i < ATTACHMENT_LIMIT; i++)
        probes->attachments[i].file = -1;
    return probes;
}

void gc_probes_destroy(struct gc_probes *probes)
{
    if (!probes)
        return;
    pthread_mutex_lock(&probes->lock);
    probes->is_ending = true;
    pthread_cond_signal(&probes->has_work);
    pthread_mutex_unlock(&probes->lock);
    if (probes->has_thread)
        pthread_join(probes->thread, NULL);
    for (size_t i = 0; i < ATTACHMENT_LIMIT; i++)
        detach(&probes->attachments[i]);
    bpf_object__close(probes->object);
    pthread_cond_destroy(&probes->has_work);
    pthread_mutex_destroy(&probes->lock);
    free(probes);
}

static bool is_attached(const struct gc_probes *probes, const struct process *process)
{
    for (size_t i = 0; i < ATTACHMENT_LIMIT; i++) {
        const struct attachment *attachment = &probes->attachments[i];
        if (attachment->state != ATTACHMENT_FREE && attachment->process == process->id)
            return true;
    }
    return false;
}

static void request(struct gc_probes *probes, struct process *process, struct probe_plan *plan)
{
    struct attachment *attachment = find_state(probes, ATTACHMENT_FREE);
    if (!attachment)
        return;
    plan->is_decided = true;
    const struct elf_file *file = &process->interpreter.module->file;
    if (is_attached(probes, process))
        return;
    for (int i = 0; i < PROBE_COUNT; i++) {
        if (!static_probe_find(file, "python", probe_names[i], &attachment->probes[i]))
            return;
    }
    if (!probes->has_thread)
        probes->has_thread = pthread_create(&probes->thread, NULL, serve, probes) == 0;
    attachment->file = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    attachment->pid = process->pid;
    attachment->process = process->id;
    attachment->state = ATTACHMENT_WANTED;
    pthread_cond_signal(&probes->has_work);
}

void gc_probes_update(struct gc_probes *probes, struct tracker *tracker, uint64_t now_ns)
{
    pthread_mutex_lock(&probes->lock);
    for (size_t i = 0; i < ATTACHMENT_LIMIT; i++) {
        struct attachment *attachment = &probes->attachments[i];
        const struct process *process = registry_process(tracker->registry, attachment->pid);
        if (attachment->state == ATTACHMENT_MADE &&
            (!process || process->id != attachment->process)) {
            attachment->state = ATTACHMENT_UNWANTED;
            pthread_cond_signal(&probes->has_work);
        }
    }
    map_for_each(entry, &tracker->registry->processes) {
        struct process *process = entry->pointer;
        struct probe_plan *plan = process_slot(process, &plan_slot);
        if (plan->is_decided || !process->interpreter.process.runtime)
            continue;
        if (!plan->due_ns)
            plan->due_ns = now_ns + (probes->has_thread ? CHILD_AGE_NS : 0);
        if (now_ns >= plan->due_ns)
            request(probes, process, plan);
    }
    pthread_mutex_unlock(&probes->lock);
}
