#include "sample/faults.h"

#include <unistd.h>

#include "abi/faults.h"
#include "base/clock.h"
#include "capture/memory.h"
#include "process/span_history.h"

enum {
    /* Two timers can fire together, so a sample that soon after the last ends no run. */
    HUGE_PAUSE_NS = 500 * NS_PER_US,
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
    uint64_t last_ns;
};

/*
 * Huge pages are found only by the sample after them. Were they always that sample's, the end of
 * each large array would go to whatever line runs next. A sample that caught the kernel in such a
 * fault has the very line, whereas any other may have a neighbour.
 */
static stack_id follow_run(struct huge_run *run, const struct touching_sample *sample)
{
    if (!sample->touched.in_huge) {
        if (sample->time_ns > run->last_ns + HUGE_PAUSE_NS)
            *run = (struct huge_run){0};
        return 0;
    }
    bool is_better = sample->is_in_fault && !run->is_in_fault;
    stack_id charged = run->stack && !is_better ? run->stack : sample->stack;
    if (sample->is_in_fault || !run->is_in_fault)
        *run = (struct huge_run){sample->stack, .is_in_fault = sample->is_in_fault};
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
