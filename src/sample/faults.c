#include "sample/faults.h"

#include <unistd.h>
#include <xxhash.h>

#include "abi/faults.h"
#include "base/clock.h"
#include "capture/memory.h"
#include "process/span_history.h"

enum {
    /* Two timers can fire together, so a sample that soon after the last ends no run. */
    HUGE_PAUSE_NS = 500 * NS_PER_US,
    /* A loop that does more than touch memory finds a few huge pages every few samples. */
    TRICKLE_PAGES = 3 * 512,
    TRICKLE_PAUSE_NS = 20 * NS_PER_MS,
};

void fault_write(struct thread *thread, const struct fault_sample *fault)
{
    struct capture_writer *writer = thread->process->registry->writer;
    uint64_t page_size = (uint64_t)getpagesize(), bytes = fault->pages * page_size;
    struct capture_measure measure = {.kind = MEASURE_AMOUNT, .period = FAULT_PERIOD * page_size};
    measure.name = capture_add_string(writer, str_from(MEASURE_RESIDENT));
    measure.unit = capture_add_string(writer, str_from(MEMORY_UNIT));
    struct capture_value value = {
        .time_ns = fault->time_ns,
        .amount = bytes,
        .object = fault->address & ~(page_size - 1),
        .size = fault->is_exact ? bytes : page_size,
        .measure = capture_add_measure(writer, &measure),
        .thread = thread->id,
        .stack = fault->stack,
        .labels = span_labels_at(thread, fault->time_ns),
    };
    capture_add_value(writer, &value);
}

/* The samples in a row that have found huge pages. */
struct huge_run {
    stack_id stack; /* the likeliest to be touching them; 0 if there is no run */
    bool is_in_fault;
    bool has_paused;
    uint64_t last_ns;
    uint64_t calls; /* of `stack` */
};

/* A hash of the Python stack without its lines, or 0 if there is none. */
static uint64_t hash_calls(const struct snapshot *snapshot)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < snapshot->python_count; i++) {
        if (snapshot->python[i].kind == PYTHON_FRAME)
            hash = XXH3_64bits_withSeed(&snapshot->python[i].value, sizeof hash, hash);
    }
    return hash;
}

/* Whether the sample is in a slow loop that was caught in such a fault a moment ago. */
static bool is_trickle(const struct huge_run *run, const struct touching_sample *sample,
                       uint64_t calls)
{
    return run->is_in_fault && !sample->is_in_fault && calls && calls == run->calls &&
           sample->touched.in_huge <= TRICKLE_PAGES &&
           sample->time_ns < run->last_ns + TRICKLE_PAUSE_NS;
}

/*
 * Huge pages are found only by the sample after them. Were they always that sample's, the end of
 * each large array would go to whatever line runs next. A sample that caught the kernel in such a
 * fault has the very line, whereas any other may have a neighbour.
 */
static stack_id follow_run(struct huge_run *run, const struct touching_sample *sample)
{
    if (!sample->touched.in_huge) {
        run->has_paused |= sample->time_ns > run->last_ns + HUGE_PAUSE_NS;
        return 0;
    }
    uint64_t calls = hash_calls(sample->snapshot);
    if (run->has_paused && !is_trickle(run, sample, calls))
        *run = (struct huge_run){0};
    run->has_paused = false;
    bool is_better = sample->is_in_fault && !run->is_in_fault;
    stack_id charged = run->stack && !is_better ? run->stack : sample->stack;
    if (sample->is_in_fault || !run->is_in_fault)
        *run = (struct huge_run){sample->stack, .is_in_fault = sample->is_in_fault, .calls = calls};
    run->last_ns = sample->time_ns;
    return charged;
}

static void write_pages(struct thread *thread, uint64_t time_ns, uint64_t pages, stack_id stack)
{
    if (pages)
        fault_write(thread,
                    &(struct fault_sample){time_ns, 0, MIN(pages, UINT32_MAX), .stack = stack});
}

void faults_write_touched(struct thread *thread, const struct touching_sample *sample)
{
    static const struct slot_type type = {.size = sizeof(struct huge_run)};
    write_pages(thread, sample->time_ns, sample->touched.by_faults, sample->stack);
    write_pages(thread, sample->time_ns, sample->touched.in_huge,
                follow_run(thread_slot(thread, &type), sample));
}
