#include "sample/faults.h"

#include <unistd.h>

#include "abi/faults.h"
#include "capture/memory.h"
#include "process/span_history.h"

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

/*
 * Huge pages are found only by the sample after them. Were they always that sample's, the end of
 * each large array would go to whatever line runs next.
 */
void faults_write_touched(struct thread *thread, struct touched_pages touched, uint64_t time_ns,
                          stack_id stack)
{
    static const struct slot_type type = {.size = sizeof(stack_id)};
    stack_id *huge_stack = thread_slot(thread, &type); /* of the last tick, if that found any */
    if (touched.by_faults)
        fault_write(thread, &(struct fault_sample){time_ns, 0, MIN(touched.by_faults, UINT32_MAX),
                                                   .stack = stack});
    if (touched.in_huge)
        fault_write(thread, &(struct fault_sample){time_ns, 0, MIN(touched.in_huge, UINT32_MAX),
                                                   .stack = *huge_stack ? *huge_stack : stack});
    *huge_stack = touched.in_huge ? stack : 0;
}
