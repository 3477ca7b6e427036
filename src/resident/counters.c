#include "resident/counters.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/memory.h"
#include "target/proc/cgroup.h"

enum {
    SHORTEST_INTERVAL_NS = 25 * NS_PER_MS,
    LONGEST_INTERVAL_NS = 200 * NS_PER_MS, /* it gets there while nothing changes */
    /* A reading takes some 20 µs, so with many processes this holds the cost to 0.5% of a CPU. */
    INTERVAL_PER_PROCESS_NS = 4 * NS_PER_MS,
    FRUGAL_INTERVAL_PER_PROCESS_NS = 50 * NS_PER_MS,
    /* Of the cgroups, and of a size that has not changed, which shows that its process lives. */
    SLOW_INTERVAL_NS = 1000 * NS_PER_MS,
    LEAST_CHANGE = 128 << 10,
    LAST_PEAK_MARGIN = 1 << 20, /* the kernel's counts are not exact */
};

struct memory_counters {
    struct source source;
    struct registry *registry;
    bool is_frugal, has_begun;
    uint64_t interval_ns, next_ns, next_groups_ns;
    const uint64_t *last_peak; /* NULL once it cannot be told whose that is */
    uint64_t highest;
};

/* What the present capture has of a process. */
struct written_size {
    struct resident_size size;
    uint64_t time_ns;
};

struct followed_group {
    struct cgroup group;
    thread_id thread; /* of the first process in it, which may have ended */
    uint64_t earlier_kills;
    struct cgroup_memory written;
};

typedef VECTOR(struct followed_group) group_list;

/* The one that the last size in the present capture went with. */
static thread_id *last_thread_of(struct registry *registry)
{
    static const struct slot_type type = {.size = sizeof(thread_id)};
    return registry_slot(registry, &type);
}

static void write_counter(struct registry *registry, thread_id thread, const char *name,
                          const char *unit, uint64_t amount, uint64_t now_ns)
{
    struct capture_writer *writer = registry->writer;
    struct capture_measure measure = {.kind = MEASURE_COUNTER};
    measure.name = capture_add_string(writer, str_from(name));
    measure.unit = capture_add_string(writer, str_from(unit));
    capture_add_value(writer,
                      &(struct capture_value){now_ns, amount, .thread = thread,
                                              .measure = capture_add_measure(writer, &measure)});
}

static bool differs(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b) >= LEAST_CHANGE;
}

static void deinit_groups(void *state)
{
    group_list *groups = state;
    vector_for_each(followed, groups)
        cgroup_deinit(&followed->group);
    vector_deinit(groups);
}

static group_list *groups_of(struct registry *registry)
{
    static const struct slot_type type = {sizeof(group_list), .deinit = deinit_groups};
    return registry_slot(registry, &type);
}

static void read_group(struct registry *registry, struct followed_group *followed, uint64_t now_ns)
{
    struct cgroup_memory now, *written = &followed->written;
    if (!cgroup_read_memory(&followed->group, &now))
        return;
    thread_id thread = followed->thread;
    if (!written->use)
        followed->earlier_kills = written->kills = now.kills;
    if (now.limit != written->limit)
        write_counter(registry, thread, MEASURE_CGROUP_LIMIT, MEMORY_UNIT, now.limit, now_ns);
    if (!written->use || differs(now.use, written->use))
        write_counter(registry, thread, MEASURE_CGROUP_USE, MEMORY_UNIT, now.use, now_ns);
    else
        now.use = written->use;
    if (now.kills > written->kills)
        write_counter(registry, thread, MEASURE_CGROUP_KILLS, "count",
                      now.kills - followed->earlier_kills, now_ns);
    *written = now;
}

static void follow_group(struct process *process, thread_id thread, uint64_t now_ns)
{
    cleanup(cgroup_deinit) struct cgroup group;
    if (!cgroup_find(process_reader(process), &group))
        return;
    group_list *groups = groups_of(process->registry);
    vector_for_each(followed, groups) {
        if (strcmp(followed->group.directory, group.directory) == 0)
            return;
    }
    vector_push(groups, (struct followed_group){group, .thread = thread});
    group = (struct cgroup){0};
    read_group(process->registry, vector_last(groups), now_ns);
}

/* A counter adds no thread to the capture. */
static thread_id written_thread(const struct process *process)
{
    const struct thread *first = map_get_pointer(&process->threads, (uint64_t)process->pid);
    if (first && first->id)
        return first->id;
    map_for_each(entry, &process->threads) {
        if (((const struct thread *)entry->pointer)->id)
            return ((const struct thread *)entry->pointer)->id;
    }
    return 0;
}

/* Returns whether its size has changed. */
static bool read_process(struct memory_counters *self, struct process *process, uint64_t now_ns)
{
    static const struct slot_type written_type = {.size = sizeof(struct written_size)};
    static const struct slot_type peak_type = {sizeof(uint64_t), .is_permanent = true};
    struct resident_size size;
    if (!process->has_program || !procfs_resident_size(process_reader(process), &size))
        return false;
    uint64_t *known_peak = process_slot(process, &peak_type);
    if (!self->has_begun) /* that peak may be from before the recording */
        *known_peak = size.peak;
    thread_id thread = written_thread(process);
    if (!thread)
        return true;

    struct registry *registry = self->registry;
    struct written_size *written = process_slot(process, &written_type);
    uint64_t total = size.anonymous + size.file + size.shared;
    bool has_changed = differs(size.anonymous, written->size.anonymous) ||
                       differs(size.file, written->size.file) ||
                       differs(size.shared, written->size.shared) || !written->time_ns;
    if (!written->time_ns)
        follow_group(process, thread, now_ns);
    if (has_changed) {
        written->size = size;
        write_counter(registry, thread, MEASURE_RSS_ANONYMOUS, MEMORY_UNIT, size.anonymous, now_ns);
        write_counter(registry, thread, MEASURE_RSS_FILE, MEMORY_UNIT, size.file, now_ns);
        write_counter(registry, thread, MEASURE_RSS_SHARED, MEMORY_UNIT, size.shared, now_ns);
    }
    if (has_changed || now_ns - written->time_ns >= SLOW_INTERVAL_NS) {
        written->time_ns = now_ns;
        write_counter(registry, thread, MEASURE_RSS, MEMORY_UNIT,
                      written->size.anonymous + written->size.file + written->size.shared, now_ns);
    }
    if (size.peak >= MAX(*known_peak, total) + LEAST_CHANGE)
        write_counter(registry, thread, MEASURE_RSS_PEAK, MEMORY_UNIT, size.peak, now_ns);
    *known_peak = size.peak;
    *last_thread_of(registry) = thread;
    self->highest = MAX(self->highest, size.peak);
    return has_changed;
}

static void read_all(struct memory_counters *self, uint64_t now_ns)
{
    struct registry *registry = self->registry;
    bool has_changed = false;
    map_for_each(entry, &registry->processes)
        has_changed |= read_process(self, entry->pointer, now_ns);
    self->has_begun = true;
    if (registry->all_processes.size > 1)
        self->last_peak = NULL;
    if (now_ns >= self->next_groups_ns) {
        self->next_groups_ns = now_ns + SLOW_INTERVAL_NS;
        vector_for_each(followed, groups_of(registry))
            read_group(registry, followed, now_ns);
    }
    self->interval_ns = has_changed ? 0 : MIN(2 * self->interval_ns, LONGEST_INTERVAL_NS);
    self->interval_ns =
        MAX(self->interval_ns, self->is_frugal ? SLOW_INTERVAL_NS : SHORTEST_INTERVAL_NS);
    uint64_t each_ns = self->is_frugal ? FRUGAL_INTERVAL_PER_PROCESS_NS : INTERVAL_PER_PROCESS_NS;
    self->next_ns = now_ns + MAX(self->interval_ns, registry->processes.size * each_ns);
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    (void)got_sigchld;
    struct memory_counters *self = (struct memory_counters *)source;
    if (self->registry->is_paused) {
        self->has_begun = false;
        self->last_peak = NULL;
        return UINT64_MAX;
    }
    if (now_ns >= self->next_ns)
        read_all(self, clock_now());
    /* It goes along with the sampler's rounds where it can, since waking up costs more than it. */
    return self->next_ns + self->interval_ns;
}

static void finish(struct source *source, bool has_run)
{
    struct memory_counters *self = (struct memory_counters *)source;
    self->next_groups_ns = 0;
    if (!has_run || self->registry->is_paused)
        return;
    read_all(self, clock_now());
    thread_id thread = *last_thread_of(self->registry);
    if (thread && self->last_peak && *self->last_peak >= self->highest + LAST_PEAK_MARGIN)
        write_counter(self->registry, thread, MEASURE_RSS_PEAK, MEMORY_UNIT, *self->last_peak,
                      clock_now());
}

static void destroy(struct source *source)
{
    free(source);
}

struct source *memory_counters_create(struct registry *registry, bool is_frugal,
                                      const uint64_t *last_peak)
{
    static const struct source_methods methods = {advance, .finish = finish, .destroy = destroy};
    struct memory_counters *self = xcalloc(1, sizeof *self);
    *self = (struct memory_counters){
        {&methods, -1}, registry, .is_frugal = is_frugal, .last_peak = last_peak};
    return &self->source;
}
