#include "analysis/topics/groups.h"

#include "analysis/frame_filter.h"
#include "analysis/plumbing.h"
#include "base/cleanup.h"
#include "base/clock.h"

enum {
    /* A straggler's excess is at least this part of the usual work, and more than noise. */
    EXCESS_PERCENT = 20,
    EXCESS_PERIODS = 10,
    LEAST_EXCESS_NS = NS_PER_MS,
    ROLE_LIMIT = 100, /* only the busiest are searched, as each is compared with all groups */
};

/* The names of MPI's libraries and transports, of mpi4py, and of NCCL and its kin. */
static const char *const communicators[] = {
    "libmpi.*", "libmpi_*", "libmpich*",  "libopen-pal*", "libopen-rte*", "mca_*",    "libpmi*",
    "libucp.*", "libuct.*", "libfabric*", "libnccl*",     "librccl*",     "libgloo*", "MPI.*",
    "mpi4py.*", NULL};

/* Their functions' names, for where they are linked into another, as in PyTorch. */
static const char *const communicating_functions[] = {
    "MPI_*",         "PMPI_*", "mpi4py.*", "nccl*", "gloo::*", "c10d::ProcessGroup*",
    "c10d::Work::*", NULL};

/* Of a function that is not Python. */
static bool communicates(const char *name, const char *path)
{
    return matches_any_glob(communicators, path_base(path)) ||
           matches_any_glob(communicating_functions, name);
}

/* By the capture's stack, so that it holds whichever frames the view hides. */
static bool *find_communication(const struct capture *capture)
{
    auto_free bool *frames = xcalloc(capture->frames.size, sizeof *frames);
    for (frame_id id = 1; id < capture->frames.size; id++) {
        const struct capture_frame *frame = &capture->frames.data[id];
        frames[id] =
            communicates(capture_string(capture, frame->name).data, frame_origin(capture, frame));
    }
    bool *stacks = xcalloc(capture->stacks.size, sizeof *stacks);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        const struct capture_frame *frame = &capture->frames.data[stack.frame];
        /* Python that such a library calls back is work again. */
        stacks[id] = frame->kind != FRAME_PYTHON && (stacks[stack.parent] || frames[stack.frame]);
    }
    return stacks;
}

struct place {
    function_id function;
    bool communicates;
};

static struct place place_of(const struct view *view, node_id id)
{
    struct place place = {site_get(&view->sites, call_tree_node(&view->stacks, id)->key)->function,
                          false};
    for (; id; id = call_tree_node(&view->stacks, id)->parent) {
        site_id site = call_tree_node(&view->stacks, id)->key;
        const struct function *function = site_function(&view->sites, site);
        if (function->category == CATEGORY_PYTHON) {
            place.function = site_get(&view->sites, site)->function;
            break;
        }
        place.communicates |=
            view->shows_calls && communicates(function->name.data, function->origin);
    }
    return place;
}

static uint64_t key_of(const struct capture *capture, process_id id, enum group_kind kind)
{
    if (kind == GROUP_RANK)
        return capture_process_rank(capture, id);
    if (kind == GROUP_CGROUP)
        return capture->processes.data[id].cgroup;
    return kind == GROUP_HOST ? capture_process_host(capture, id) : id;
}

static void add_thread(struct groups *groups, struct group *group, thread_id thread,
                       const bool *communication)
{
    cleanup(map_deinit) struct map times = {0}; /* node << 1 | in communication -> ns */
    timeline_start(&groups->timeline, thread);
    for (struct span span; timeline_next_span(&groups->timeline, &span);) {
        uint64_t key = (uint64_t)span.node << 1 | communication[span.sample.stack];
        map_add(&times, key, span.duration_ns);
    }
    map_for_each(entry, &times) {
        struct place place = place_of(&groups->timeline.view, (node_id)(entry->key >> 1));
        if (place.communicates || (entry->key & 1)) {
            group->communication_ns += entry->value;
            continue;
        }
        group->work_ns += entry->value;
        map_add(&group->nodes, entry->key >> 1, entry->value);
        map_add(&group->work, place.function, entry->value);
    }
}

DEFINE_ORDER(compare_groups, struct group, COMPARE(a->key, b->key))

DEFINE_ORDER(compare_times, uint64_t, COMPARE(*a, *b))

/* In one function, or in all for 0. */
static uint64_t median_work(const struct group *const *peers, size_t count, function_id function)
{
    auto_free uint64_t *times = xcalloc(count, sizeof *times);
    for (size_t i = 0; i < count; i++)
        times[i] = function ? map_get(&peers[i]->work, function) : peers[i]->work_ns;
    qsort(times, count, sizeof *times, compare_times);
    return times[(count - 1) / 2] / 2 + times[count / 2] / 2;
}

static uint64_t noise_ns(const struct view *view)
{
    return view->shows_calls ? LEAST_EXCESS_NS : EXCESS_PERIODS * view->capture->session.period_ns;
}

static void compare_with_peers(struct groups *groups, const struct group *slowest,
                               const struct group *const *peers, size_t count)
{
    uint64_t usual_ns = median_work(peers, count, 0);
    if (slowest->work_ns - usual_ns <=
        MAX(usual_ns / 100 * EXCESS_PERCENT, noise_ns(&groups->timeline.view)))
        return;
    groups->straggler = slowest;
    groups->usual_ns = usual_ns;
    map_for_each(entry, &slowest->work) {
        uint64_t others_ns = median_work(peers, count, (function_id)entry->key);
        if (!groups->culprit ||
            entry->value + groups->culprit_usual_ns > groups->culprit_ns + others_ns) {
            groups->culprit = (function_id)entry->key;
            groups->culprit_ns = entry->value;
            groups->culprit_usual_ns = others_ns;
        }
    }
}

DEFINE_ORDER(compare_most_work_first, const struct group *,
             COMPARE((*b)->work_ns, (*a)->work_ns) ?: COMPARE((*a)->key, (*b)->key))

/* Takes the group with the most work and its peers off the list, until one of them straggles. */
static void find_straggler(struct groups *groups, enum group_kind kind)
{
    VECTOR(const struct group *) rest = {0}, peers = {0};
    vector_for_each(group, &groups->list) {
        if (kind != GROUP_RANK || group->key) /* a launcher, which has no rank, is nobody's peer */
            vector_push(&rest, group);
    }
    vector_sort(&rest, compare_most_work_first);
    for (int round = 0; round < ROLE_LIMIT && rest.size > 1 && !groups->straggler; round++) {
        const struct group *slowest = rest.data[0];
        size_t count = rest.size;
        peers.size = rest.size = 0;
        for (size_t i = 1; i < count; i++) {
            const struct group *other = rest.data[i];
            if (kind == GROUP_RANK || role_is_shared(&slowest->role, &other->role))
                vector_push(&peers, other);
            else
                rest.data[rest.size++] = other;
        }
        if (peers.size)
            compare_with_peers(groups, slowest, peers.data, peers.size);
    }
    vector_deinit(&rest);
    vector_deinit(&peers);
}

DEFINE_ORDER(compare_busiest_first, struct group, COMPARE(b->work_ns, a->work_ns))

void groups_init(struct groups *groups, const struct capture *capture,
                 const struct view_options *options, enum group_kind kind)
{
    *groups = (struct groups){.options = *options};
    groups->options.no_lines = true;
    timeline_init(&groups->timeline, capture, &groups->options);
    auto_free bool *communication = find_communication(capture);
    cleanup(map_deinit) struct map numbers = {0}; /* key -> index + 1 */
    for (thread_id id = 0; (id = timeline_next_thread(&groups->timeline, id));) {
        process_id process = capture->threads.data[id].process;
        uint64_t key = key_of(capture, process, kind);
        if (!map_get(&numbers, key)) {
            vector_push(&groups->list, (struct group){.process = process, .key = key});
            map_put(&numbers, key, groups->list.size);
        }
        add_thread(groups, &groups->list.data[map_get(&numbers, key) - 1], id, communication);
    }
    if (kind == GROUP_CGROUP) {
        vector_sort(&groups->list, compare_busiest_first);
        return;
    }
    vector_sort(&groups->list, compare_groups);

    cleanup(role_table_deinit) struct role_table roles;
    role_table_init(&roles, &groups->timeline.view);
    vector_for_each(group, &groups->list)
        role_init(&group->role, &roles, kind == GROUP_PROCESS ? group->process : 0, &group->nodes);
    find_straggler(groups, kind);
}

void groups_deinit(struct groups *groups)
{
    vector_for_each(group, &groups->list) {
        map_deinit(&group->work);
        map_deinit(&group->nodes);
        role_deinit(&group->role);
    }
    vector_deinit(&groups->list);
    timeline_deinit(&groups->timeline);
}
