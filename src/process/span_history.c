#include "process/span_history.h"

#include "abi/search.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/command_line.h"

/* The longest that a sample takes to be written. */
#define RETENTION_NS (3 * NS_PER_S)

enum {
    SIZE_LIMIT = 64 << 20 /* of all changes; anyone can send them */
};

struct change {
    uint64_t time_ns;
    char *labels;
    size_t size;
    bool is_found; /* by pyweft, and not told by the program */
};

typedef VECTOR(struct change) change_list;

struct span_history {
    struct map threads; /* pid and tid -> change_list, in time order and never empty */
    size_t size;
    span_reader *read;
    void *context;
};

static uint64_t key_of(pid_t pid, pid_t tid)
{
    return (uint64_t)pid << 32 | (uint32_t)tid;
}

static void forget_first(struct span_history *history, change_list *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        history->size -= sizeof(struct change) + changes->data[i].size;
        free(changes->data[i].labels);
    }
    changes->size -= count;
    memmove(changes->data, changes->data + count, changes->size * sizeof *changes->data);
}

static void forget_thread(struct span_history *history, uint64_t key)
{
    change_list *changes = map_get_pointer(&history->threads, key);
    forget_first(history, changes, changes->size);
    vector_deinit(changes);
    free(changes);
    map_remove(&history->threads, key);
}

static void deinit(void *state)
{
    struct span_history *history = state;
    for (struct map_entry *entry; (entry = map_next(&history->threads, NULL));)
        forget_thread(history, entry->key);
    map_deinit(&history->threads);
}

static const struct slot_type slot = {sizeof(struct span_history), .deinit = deinit,
                                      .is_permanent = true};

void span_history_set_reader(struct registry *registry, span_reader *read, void *context)
{
    struct span_history *history = registry_slot(registry, &slot);
    history->read = read;
    history->context = context;
}

/* How many changes were made up to that time. */
static size_t count_until(const change_list *changes, uint64_t time_ns)
{
    return partition_point(i, changes->size, changes->data[i].time_ns <= time_ns);
}

static void forget_old(struct span_history *history, change_list *changes, uint64_t now_ns)
{
    size_t old = count_until(changes, now_ns - MIN(now_ns, RETENTION_NS));
    if (old > 1) /* the last of them may still hold */
        forget_first(history, changes, old - 1);
}

static void add_change(struct registry *registry, pid_t pid, pid_t tid, uint64_t time_ns,
                       struct str labels, bool is_found)
{
    struct span_history *history = registry_slot(registry, &slot);
    change_list *changes = map_get_pointer(&history->threads, key_of(pid, tid));
    if (history->size > SIZE_LIMIT) {
        capture_add_loss(registry->writer, LOSS_MARKS, 1);
        if (changes)
            forget_thread(history, key_of(pid, tid));
        return;
    }
    if (!changes) {
        changes = xcalloc(1, sizeof *changes);
        map_put_pointer(&history->threads, key_of(pid, tid), changes);
    } else if (changes->size == changes->capacity) {
        forget_old(history, changes, time_ns);
        vector_reserve(changes, 2 * changes->size);
    }
    if (!is_found && changes->size)
        time_ns = MAX(time_ns, vector_last(changes)->time_ns);
    struct change change = {time_ns, labels.size ? xmemdup(labels.data, labels.size) : NULL,
                            labels.size, is_found};
    vector_push(changes, change);
    struct change *place = vector_last(changes);
    for (; place > changes->data && place[-1].time_ns > time_ns; place--)
        *place = place[-1];
    *place = change;
    history->size += sizeof(struct change) + labels.size;
}

void span_history_add(struct registry *registry, pid_t pid, pid_t tid, uint64_t time_ns,
                      struct str labels)
{
    add_change(registry, pid, tid, time_ns, labels, false);
}

void span_history_add_found(const struct thread *thread, uint64_t time_ns, struct str labels)
{
    add_change(thread->process->registry, thread->process->pid, thread->tid, time_ns, labels, true);
}

void span_history_doubt(struct registry *registry, pid_t pid)
{
    struct span_history *history = registry_slot(registry, &slot);
    map_for_each(entry, &history->threads) {
        struct change *last = vector_last((change_list *)entry->pointer);
        if (entry->key >> 32 == (uint64_t)pid) {
            history->size -= last->size;
            last->size = 0;
        }
    }
}

void span_history_prune(struct registry *registry, uint64_t now_ns)
{
    struct span_history *history = registry_slot(registry, &slot);
    auto_vector VECTOR(uint64_t) ended = {0};
    map_for_each(entry, &history->threads) {
        change_list *changes = entry->pointer;
        forget_old(history, changes, now_ns);
        if (vector_last(changes)->time_ns + RETENTION_NS < now_ns &&
            !registry_thread(registry, (pid_t)(uint32_t)entry->key))
            vector_push(&ended, entry->key);
    }
    vector_for_each(key, &ended)
        forget_thread(history, *key);
}

/* NULL if no thread has been in a span up to that time. */
static const struct span_history *history_until(struct registry *registry, pid_t pid,
                                                uint64_t time_ns)
{
    struct span_history *history = slots_find(&registry->slots, &slot);
    if (history && history->read)
        history->read(history->context, pid, time_ns);
    return history && history->threads.size ? history : NULL;
}

label_set_id span_labels_add(struct registry *registry, struct str labels)
{
    struct capture_label set[CAPTURE_LABEL_LIMIT];
    size_t count = 0;
    struct str key, value;
    while (count < CAPTURE_LABEL_LIMIT && command_line_next(&labels, &key) &&
           command_line_next(&labels, &value)) {
        set[count].key = capture_add_string(registry->writer, key);
        set[count++].value = capture_add_string(registry->writer, value);
    }
    return count ? capture_add_labels(registry->writer, set, count) : 0;
}

/* The last one up to that time, or NULL. */
static const struct change *change_at(const struct thread *thread, uint64_t time_ns)
{
    const struct span_history *history =
        history_until(thread->process->registry, thread->process->pid, time_ns);
    const change_list *changes =
        history ? map_get_pointer(&history->threads, key_of(thread->process->pid, thread->tid))
                : NULL;
    size_t made = changes ? count_until(changes, time_ns) : 0;
    return made ? &changes->data[made - 1] : NULL;
}

bool span_history_was_told(const struct thread *thread, uint64_t time_ns)
{
    const struct change *change = change_at(thread, time_ns);
    return change && !change->is_found;
}

uint64_t span_changed_ns(const struct thread *thread, uint64_t time_ns)
{
    const struct change *change = change_at(thread, time_ns);
    return change ? change->time_ns : 0;
}

label_set_id span_labels_at(const struct thread *thread, uint64_t time_ns)
{
    struct registry *registry = thread->process->registry;
    const struct change *change = change_at(thread, time_ns);
    return change ? span_labels_add(registry, (struct str){change->labels, change->size}) : 0;
}

label_set_id span_labels_of(struct registry *registry, thread_id id, uint64_t time_ns)
{
    const struct span_history *history = slots_find(&registry->slots, &slot);
    if (!history || (!history->threads.size && !history_until(registry, 0, time_ns)))
        return 0;
    vector_for_each(thread, &registry->all_threads) {
        if ((*thread)->id == id)
            return span_labels_at(*thread, time_ns);
    }
    return 0;
}
