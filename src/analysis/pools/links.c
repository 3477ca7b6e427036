#include "analysis/pools/links.h"

#include "analysis/memory/blocks.h"
#include "analysis/pools/libraries.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/memory.h"
#include "capture/value_graft.h"

enum {
    /* A call that is shorter than a period is seen only now and then. */
    NEAR_PERIODS = 5,
    /* LLVM's and Intel's OpenMP spin for 200 ms after a job, which is the longest default. */
    SPIN_NS = 300 * NS_PER_MS,
};

/* A sample of a Python thread that is inside one of the workers' libraries. */
struct visit {
    uint64_t from_ns, to_ns;
    uint64_t useful_until_ns; /* after that it is too old, or its thread has made one like it */
    process_id process;
    thread_id thread;
    stack_id stack;
};

/* A sample of a worker. */
struct work {
    uint64_t time_ns, weight_ns, sample;
    process_id process;
    thread_id thread;
    stack_id stack, line;
};

struct candidate {
    const struct visit *visit;
    uint64_t distance_ns;
};

struct linker {
    const struct capture *capture;
    struct stack_libraries *stacks;
    uint64_t period_ns, near_ns, far_ns;
    VECTOR(struct visit) visits;
    VECTOR(struct work) works;
    VECTOR(const struct visit *) current;
    VECTOR(struct candidate) candidates; /* for the work at hand: one of each thread */
    size_t *places;                      /* by thread: where in `candidates` it last was */
    struct map likeness;                 /* two stacks -> the functions that they share, plus 1 */
    uint64_t turn;
};

static void linker_deinit(struct linker *linker)
{
    free(linker->stacks);
    vector_deinit(&linker->visits);
    vector_deinit(&linker->works);
    vector_deinit(&linker->current);
    vector_deinit(&linker->candidates);
    free(linker->places);
    map_deinit(&linker->likeness);
}

static void read_samples(struct linker *linker)
{
    const struct capture *capture = linker->capture;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture,
                                                                   .is_quiet = true};
    struct capture_sample sample;
    for (uint64_t index = 0; capture_next_sample(&events, &sample); index++) {
        const struct stack_libraries *stack = &linker->stacks[sample.stack];
        const struct capture_thread *thread = &capture->threads.data[sample.thread];
        bool runs = sample.state == STATE_CPU;
        uint64_t length_ns = runs ? 0 : sample.weight_ns;
        if (stack->role == ROLE_CALLER && stack->inside) {
            vector_push(&linker->visits,
                        (struct visit){sample.time_ns, sample.time_ns + length_ns, 0,
                                       thread->process, sample.thread, sample.stack});
        } else if (stack->role == ROLE_WORKER && (runs || (sample.flags & SAMPLE_READY)) &&
                   thread->tid != capture->processes.data[thread->process].pid) {
            vector_push(&linker->works,
                        (struct work){sample.time_ns + length_ns / 2, sample.weight_ns, index,
                                      thread->process, sample.thread, sample.stack, 0});
        }
    }
}

/* They weigh next to nothing, so a thread's samples say whether it is a pool's, if it has any. */
static void read_values(struct linker *linker)
{
    const struct capture *capture = linker->capture;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture,
                                                                   .is_quiet = true};
    struct capture_value value;
    for (uint64_t place = GRAFT_OF_VALUE; capture_next_value(&events, &value); place++) {
        const struct capture_thread *thread = &capture->threads.data[value.thread];
        if (linker->stacks[value.stack].role == ROLE_WORKER &&
            thread->tid != capture->processes.data[thread->process].pid &&
            (measure_is(capture, value.measure, MEASURE_ALLOCATED) ||
             measure_is(capture, value.measure, MEASURE_RESIDENT)))
            vector_push(&linker->works,
                        (struct work){value.time_ns, NS_PER_US, place, thread->process,
                                      value.thread, value.stack, 0});
    }
}

DEFINE_ORDER(compare_visits, struct visit,
             COMPARE(a->process, b->process) ?: COMPARE(a->from_ns, b->from_ns)
                 ?: COMPARE(a->thread, b->thread))
DEFINE_ORDER(compare_works, struct work,
             COMPARE(a->process, b->process) ?: COMPARE(a->time_ns, b->time_ns)
                 ?: COMPARE(a->sample, b->sample))
DEFINE_ORDER(compare_links, struct pool_link, COMPARE(a->sample, b->sample))

static void find_lifetimes(struct linker *linker)
{
    cleanup(map_deinit) struct map latest = {0}; /* a hash of thread and libraries -> visit */
    vector_for_each(visit, &linker->visits) {
        uint64_t key = linker->stacks[visit->stack].inside * 0x9e3779b97f4a7c15 + visit->thread;
        struct visit *earlier = map_get_pointer(&latest, key);
        if (earlier && earlier->to_ns <= visit->to_ns)
            earlier->useful_until_ns = MIN(earlier->useful_until_ns, visit->from_ns);
        visit->useful_until_ns = visit->to_ns + linker->far_ns;
        map_put_pointer(&latest, key, visit);
    }
}

static void consider(struct linker *linker, const struct work *work, const struct visit *visit)
{
    const struct stack_libraries *own = &linker->stacks[work->stack];
    uint64_t distance_ns = work->time_ns < visit->from_ns
                               ? visit->from_ns - work->time_ns
                               : work->time_ns - MIN(work->time_ns, visit->to_ns);
    if (!(own->inside & linker->stacks[visit->stack].inside) ||
        (distance_ns > linker->near_ns && !own->spins))
        return;
    size_t *place = &linker->places[visit->thread];
    if (*place >= linker->candidates.size ||
        linker->candidates.data[*place].visit->thread != visit->thread) {
        *place = linker->candidates.size;
        vector_push(&linker->candidates, (struct candidate){visit, distance_ns});
    } else if (distance_ns <= linker->candidates.data[*place].distance_ns) {
        linker->candidates.data[*place] = (struct candidate){visit, distance_ns};
    }
}

/* Also drops the visits that no later work can need. */
static void find_candidates(struct linker *linker, const struct work *work)
{
    size_t kept = 0;
    linker->candidates.size = 0;
    for (size_t i = 0; i < linker->current.size; i++) {
        const struct visit *visit = linker->current.data[i];
        if (visit->process == work->process && visit->useful_until_ns >= work->time_ns) {
            linker->current.data[kept++] = visit;
            consider(linker, work, visit);
        }
    }
    linker->current.size = kept;
}

/* The thread that starts an OpenMP loop also runs a part of it, in the same functions. */
static uint64_t shared_functions(struct linker *linker, stack_id work, stack_id visit)
{
    uint64_t key = (uint64_t)work << 32 | visit, known = map_get(&linker->likeness, key);
    if (known)
        return known - 1;
    const struct capture_stack *stacks = linker->capture->stacks.data;
    const struct capture_frame *frames = linker->capture->frames.data;
    cleanup(map_deinit) struct map names = {0};
    for (stack_id at = visit; at != linker->stacks[visit].line; at = stacks[at].parent)
        map_put(&names, frames[stacks[at].frame].name, 1);
    uint64_t count = 0;
    for (stack_id at = work; at; at = stacks[at].parent)
        count += map_get(&names, frames[stacks[at].frame].name);
    map_put(&linker->likeness, key, count + 1);
    return count;
}

/* From the most telling down: is near in time, shares libraries, is there now, shares functions. */
static uint64_t score(struct linker *linker, const struct work *work,
                      const struct candidate *candidate)
{
    stack_id stack = candidate->visit->stack;
    library_set shared = linker->stacks[work->stack].inside & linker->stacks[stack].inside;
    return (uint64_t)(candidate->distance_ns <= linker->near_ns) << 48 |
           (uint64_t)__builtin_popcountll(shared) << 40 |
           (uint64_t)(candidate->distance_ns <= linker->period_ns) << 32 |
           shared_functions(linker, work->stack, stack);
}

/* Threads that feed one pool at once cannot be told apart, so they share its samples evenly. */
static stack_id choose_line(struct linker *linker, const struct work *work)
{
    struct candidate *candidates = linker->candidates.data;
    size_t count = linker->candidates.size;
    if (count > 1) {
        uint64_t best = 0;
        count = 0;
        vector_for_each(candidate, &linker->candidates) {
            uint64_t points = score(linker, work, candidate);
            count = points > best ? 0 : count;
            best = MAX(best, points);
            if (points == best)
                candidates[count++] = *candidate;
        }
    }
    if (!count)
        return 0;
    linker->turn += count > 1;
    return linker->stacks[candidates[linker->turn % count].visit->stack].line;
}

static void link_works(struct linker *linker)
{
    size_t next = 0;
    vector_for_each(work, &linker->works) {
        for (; next < linker->visits.size; next++) {
            const struct visit *visit = &linker->visits.data[next];
            if (visit->process > work->process ||
                (visit->process == work->process &&
                 visit->from_ns > work->time_ns + linker->near_ns))
                break;
            vector_push(&linker->current, visit);
        }
        find_candidates(linker, work);
        work->line = choose_line(linker, work);
    }
}

static void collect_links(const struct linker *linker, pool_links *links)
{
    struct {
        uint64_t linked_ns, unlinked_ns;
    } *threads = xcalloc(linker->capture->threads.size, sizeof *threads);
    vector_for_each(work, &linker->works) {
        threads[work->thread].linked_ns += work->line ? work->weight_ns : 0;
        threads[work->thread].unlinked_ns += work->line ? 0 : work->weight_ns;
    }
    vector_for_each(work, &linker->works) {
        bool is_pooled = linker->stacks[work->stack].spins ||
                         threads[work->thread].linked_ns / 2 > threads[work->thread].unlinked_ns;
        if (work->line && is_pooled)
            vector_push(links, (struct pool_link){work->sample, work->line, work->stack});
    }
    free(threads);
    vector_sort(links, compare_links);
}

void find_pool_links(const struct capture *capture, pool_links *links)
{
    uint64_t period_ns = MIN(capture->session.period_ns, NS_PER_S);
    cleanup(linker_deinit) struct linker linker = {
        .capture = capture,
        .stacks = find_stack_libraries(capture),
        .period_ns = period_ns,
        .near_ns = NEAR_PERIODS * period_ns,
        .far_ns = MAX(NEAR_PERIODS * period_ns, SPIN_NS),
        .places = xcalloc(capture->threads.size, sizeof *linker.places),
    };
    if (!linker.stacks)
        return;
    read_samples(&linker);
    if (capture_has_memory_stacks(capture))
        read_values(&linker);
    if (!linker.works.size)
        return;
    vector_sort(&linker.visits, compare_visits);
    vector_sort(&linker.works, compare_works);
    find_lifetimes(&linker);
    link_works(&linker);
    collect_links(&linker, links);
}
