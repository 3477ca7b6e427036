#include "sample/in_process/link.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/poll/remap.h"

enum {
    /* The pages of a buffer are kept for its next thread, up to this size. */
    KEPT_BUFFER_SIZE = 256 << 10,
};

/* The slots point at the link's records, and take the registry's out of them when they go. */
static void unlink_process(void *state)
{
    struct linked_process *linked = *(struct linked_process **)state;
    if (linked)
        linked->process = NULL;
}

static void unlink_thread(void *state)
{
    struct linked_thread *linked = *(struct linked_thread **)state;
    if (linked)
        linked->thread = NULL;
}

static struct linked_process **process_link(struct process *process)
{
    static const struct slot_type type = {sizeof(struct linked_process *), .deinit = unlink_process,
                                          .is_permanent = true};
    return process_slot(process, &type);
}

static struct linked_thread **thread_link(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct linked_thread *), .deinit = unlink_thread,
                                          .is_permanent = true};
    return thread_slot(thread, &type);
}

struct linked_process *link_process(struct process *process)
{
    return *process_link(process);
}

struct linked_thread *link_thread(struct thread *thread)
{
    return *thread_link(thread);
}

bool link_has_same_program(const struct linked_thread *thread)
{
    return memory_follow(thread_memory(thread->thread), thread->process->image_address, 0) ==
           thread->process->image;
}

struct error *link_init(struct link *link, struct tracker *tracker,
                        const struct link_client *client, void *context)
{
    *link = (struct link){.tracker = tracker, .client = client, .context = context};
    TRY(shared_file_init(
        &link->file,
        (struct shared_layout){SAMPLER_CONTROL_SIZE, SAMPLER_BUFFER_SIZE, SAMPLER_THREAD_COUNT}));
    struct sampler_control *control = link->control = link->file.control;
    link->processes = xcalloc(SAMPLER_PROCESS_COUNT, sizeof *link->processes);
    link->threads = xcalloc(SAMPLER_THREAD_COUNT, sizeof *link->threads);

    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    control->magic = SAMPLER_MAGIC;
    control->pid_namespace = namespace.st_ino;
    control->thread_limit = link->file.layout.part_count;
    control->last_image = control->awake_ns = clock_now(); /* above all of an earlier recording */
    snprintf(control->address, sizeof control->address, "%s", link->file.address);
    link->file.life = &control->reader;
    link->file.doorbell = &control->doorbell;
    return shared_file_open(&link->file);
}

static uint32_t processes_used(const struct link *link)
{
    uint32_t used = __atomic_load_n(&link->control->processes_used, __ATOMIC_ACQUIRE);
    return MIN(used, SAMPLER_PROCESS_COUNT);
}

static uint32_t threads_used(const struct link *link)
{
    uint32_t used = __atomic_load_n(&link->control->threads_used, __ATOMIC_ACQUIRE);
    return MIN(used, link->file.layout.part_count);
}

static void answer_sync(struct linked_process *linked)
{
    __atomic_store_n(&linked->entry->syncs_done, linked->syncs_seen, __ATOMIC_RELEASE);
    shared_file_wake(&linked->entry->syncs_done);
}

void link_close(struct link *link)
{
    __atomic_store_n(&link->control->is_over, true, __ATOMIC_SEQ_CST);
    for (uint32_t i = 0; i < processes_used(link); i++) {
        struct process_entry *entry = &link->control->processes[i];
        uint32_t asked = __atomic_load_n(&entry->syncs_asked, __ATOMIC_SEQ_CST);
        if (asked != entry->syncs_done)
            answer_sync(&(struct linked_process){entry, .syncs_seen = asked});
    }
}

void link_deinit(struct link *link)
{
    if (link->control) {
        link_close(link);
        /* A target that lives on keeps the file, but need not keep its pages. */
        for (uint32_t i = 0; i < threads_used(link); i++)
            shared_file_discard(&link->file, i);
        for (uint32_t i = 0; i < SAMPLER_PROCESS_COUNT; i++) {
            if (link->processes[i].process)
                *process_link(link->processes[i].process) = NULL;
        }
        vector_for_each(thread, &link->tracker->registry->threads)
            *thread_link(*thread) = NULL;
    }
    shared_file_deinit(&link->file);
    buffer_reader_deinit(&link->reader);
    map_deinit(&link->images);
    free(link->processes);
    free(link->threads);
}

static void publish_python(struct linked_process *linked)
{
    const struct python_process *python = &linked->process->interpreter.process;
    struct process_entry *entry = linked->entry;
    if (!python->runtime ||
        (python->runtime == linked->published.runtime && python->salt == linked->published.salt))
        return;
    uint32_t version = entry->python_version | 1;
    __atomic_store_n(&entry->python_version, version, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    entry->python = linked->published = *python;
    __atomic_store_n(&entry->python_version, version + 1, __ATOMIC_RELEASE);
}

static void read_buffer(struct link *link, struct linked_thread *linked)
{
    struct thread_entry *entry = linked->entry;
    uint64_t lost = __atomic_load_n(&entry->lost_samples, __ATOMIC_RELAXED);
    if (lost > linked->lost_samples) {
        capture_add_loss(link->tracker->writer, linked->is_log ? LOSS_ALLOCATIONS : LOSS_RING_FULL,
                         MIN(lost - linked->lost_samples, UINT32_MAX));
        linked->lost_samples = lost;
    }
    if (__atomic_load_n(&entry->head, __ATOMIC_RELAXED) == linked->tail)
        return;
    struct buffer_reader *reader = &link->reader;
    buffer_reader_begin(reader, entry,
                        shared_file_part(&link->file, (uint32_t)(linked - link->threads)),
                        linked->tail);
    struct agent_record record;
    struct process *process = linked->process->process;
    for (bool is_first = true; process && buffer_reader_next(reader, process, &record);) {
        bool is_taken =
            link->listener && link->listener->take_record(link->listener_context, linked, &record);
        if (is_taken || !linked->thread)
            continue;
        link->client->take_record(link->context, linked, &record, is_first);
        is_first = false;
    }
    linked->tail = reader->head;
    linked->is_large |= linked->tail % SAMPLER_BUFFER_SIZE > KEPT_BUFFER_SIZE;
    __atomic_store_n(&entry->tail, linked->tail, __ATOMIC_RELEASE);
}

static void free_thread_entry(struct link *link, uint32_t index)
{
    struct linked_thread *linked = &link->threads[index];
    struct thread_entry *entry = &link->control->threads[index];
    if (linked->thread)
        *thread_link(linked->thread) = NULL;
    if (linked->is_large)
        shared_file_discard(&link->file, index);
    *linked = (struct linked_thread){0};
    *entry = (struct thread_entry){.state = ENTRY_CLAIMED};
    __atomic_store_n(&entry->state, ENTRY_FREE, __ATOMIC_RELEASE);
}

static void meet_thread(struct link *link, uint32_t index, struct linked_process *process)
{
    struct thread_entry *entry = &link->control->threads[index], copy = *entry;
    if (!copy.tid || !link->client->meet_thread) {
        link->threads[index] = (struct linked_thread){entry, process, .is_log = !copy.tid};
        return;
    }
    copy.name[sizeof copy.name - 1] = '\0';
    struct thread *thread =
        process->process ? link->client->meet_thread(link->context, process->process, &copy) : NULL;
    if (!thread)
        return;
    unlink_thread(thread_link(thread));
    link->threads[index] = (struct linked_thread){entry, process, .thread = thread};
    *thread_link(thread) = &link->threads[index];
}

/* Of one process, or with NULL of all. */
static void read_threads(struct link *link, const struct linked_process *only)
{
    for (uint32_t i = 0; i < threads_used(link); i++) {
        struct thread_entry *entry = &link->control->threads[i];
        struct linked_thread *linked = &link->threads[i];
        uint32_t state = __atomic_load_n(&entry->state, __ATOMIC_ACQUIRE);
        if (!linked->process && state < ENTRY_LIVE)
            continue;
        struct linked_process *process =
            linked->process ? linked->process : map_get_pointer(&link->images, entry->image);
        if (!process || (only && process != only))
            continue;
        if (!linked->process)
            meet_thread(link, i, process);
        if (linked->process)
            read_buffer(link, linked);
        if (state == ENTRY_ENDED && linked->thread)
            link->client->end_thread(link->context, linked);
        if (state == ENTRY_ENDED || !process->process)
            free_thread_entry(link, i);
    }
}

static void meet_process(struct link *link, uint32_t index)
{
    struct process_entry *entry = &link->control->processes[index], copy = *entry;
    copy.command_size = MIN(copy.command_size, SAMPLER_COMMAND_SIZE);
    if (!copy.image || map_get_pointer(&link->images, copy.image))
        return;
    /* All that the last program with this pid has written comes first. */
    struct process *process = registry_process(link->tracker->registry, (pid_t)copy.pid);
    if (process && link_process(process))
        read_threads(link, link_process(process));
    process = link->client->meet_process(link->context, &copy);
    if (!process && !(link->client->has_gone && link->client->has_gone(&copy)))
        return;
    struct linked_process *linked = &link->processes[index];
    *linked = (struct linked_process){entry, copy.image, copy.image_address, .process = process};
    map_put_pointer(&link->images, copy.image, linked);
    if (!process) /* the entry is freed in this read */
        return;
    unlink_process(process_link(process));
    *process_link(process) = linked;
}

struct newcomer {
    uint64_t image;
    uint32_t index;
};

static int compare_newcomers(const void *a, const void *b)
{
    uint64_t left = ((const struct newcomer *)a)->image,
             right = ((const struct newcomer *)b)->image;
    return (left > right) - (left < right);
}

/* In the order in which they joined: a parent before its child, and a fork before its exec. */
static void meet_processes(struct link *link)
{
    VECTOR(struct newcomer) newcomers = {0};
    /* An entry that is filled in during the search may have a predecessor that it has passed. */
    uint64_t last_image = __atomic_load_n(&link->control->last_image, __ATOMIC_ACQUIRE);
    for (uint32_t i = 0; i < processes_used(link); i++) {
        const struct process_entry *entry = &link->control->processes[i];
        if (!link->processes[i].image &&
            __atomic_load_n(&entry->state, __ATOMIC_ACQUIRE) == ENTRY_LIVE &&
            entry->image <= last_image)
            vector_push(&newcomers, (struct newcomer){entry->image, i});
    }
    if (newcomers.size)
        qsort(newcomers.data, newcomers.size, sizeof *newcomers.data, compare_newcomers);
    vector_for_each(newcomer, &newcomers)
        meet_process(link, newcomer->index);
    vector_deinit(&newcomers);
}

static void free_process_entry(struct link *link, struct linked_process *linked)
{
    struct process_entry *entry = linked->entry;
    read_threads(link, linked); /* which frees theirs */
    map_remove(&link->images, linked->image);
    *linked = (struct linked_process){0};
    *entry = (struct process_entry){.state = ENTRY_CLAIMED};
    __atomic_store_n(&entry->state, ENTRY_FREE, __ATOMIC_RELEASE);
}

/* A program that has just started waits to hear of its interpreter. */
static void finish_process(struct link *link, struct linked_process *linked, uint64_t now_ns)
{
    bool is_waiting = linked->syncs_seen != linked->entry->syncs_done;
    struct thread *thread =
        is_waiting ? registry_thread(link->tracker->registry, process_reader(linked->process))
                   : NULL;
    /* A destructor may be the first code of its library to be sampled, when /proc is gone. */
    if (thread && linked->entry->is_exiting)
        remap_refresh(link->tracker, thread, now_ns);
    if (thread && !linked->published.runtime)
        remap_before_sample(link->tracker, thread, now_ns);
    publish_python(linked);
    if (link->listener)
        link->listener->end_read(linked);
    if (!is_waiting)
        return;
    if (link->client->prepare_answer)
        link->client->prepare_answer(link->context, linked);
    answer_sync(linked);
}

void link_read(struct link *link, uint64_t now_ns)
{
    eventfd_t rings;
    eventfd_read(link->file.doorbell_fd, &rings);
    __atomic_store_n(&link->control->awake_ns, now_ns, __ATOMIC_RELAXED);
    meet_processes(link);
    map_for_each(each, &link->images) {
        struct linked_process *linked = each->pointer;
        linked->syncs_seen = __atomic_load_n(&linked->entry->syncs_asked, __ATOMIC_ACQUIRE);
    }
    read_threads(link, NULL);
    for (uint32_t i = 0; i < processes_used(link); i++) {
        struct linked_process *linked = &link->processes[i];
        if (linked->process)
            finish_process(link, linked, now_ns);
        else if (linked->image)
            free_process_entry(link, linked);
    }
}
