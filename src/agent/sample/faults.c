#include "agent/sample/faults.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "abi/faults.h"
#include "agent/sample/arch.h"

enum {
    PAGES_IN_HUGE = 512,
    /* One huge page must be enough, less its own fault and the slack in the kernel's counters. */
    LEAST_UNEXPLAINED = PAGES_IN_HUGE - 64,
    LEAST_FOR_A_TICK = 8, /* fewer small faults than this cannot have filled much of one */
};

/* The process's peak size in pages, as far as samples have accounted for it. */
static uint64_t explained_pages, explained_image;

static bool read_usage(uint64_t *faults, uint64_t *peak_pages)
{
    struct rusage usage = {0};
    if (!session.control->samples_faults || kernel_call(getrusage, RUSAGE_THREAD, &usage) < 0)
        return false;
    *faults = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
    *peak_pages = (uint64_t)usage.ru_maxrss * 1024 / getauxval(AT_PAGESZ);
    return true;
}

void faults_start(struct sampled_thread *thread)
{
    uint64_t peak;
    if (read_usage(&thread->ticks.counted_faults, &peak) &&
        __atomic_exchange_n(&explained_image, session.image, __ATOMIC_RELAXED) != session.image)
        __atomic_store_n(&explained_pages, peak, __ATOMIC_RELAXED);
}

/* Outside system calls, the kernel also handles interrupts and the signals of this library. */
bool faults_took_tick(struct sampled_thread *thread, const ucontext_t *context,
                      struct touched_pages touched)
{
    struct rusage usage = {0};
    if (!thread->ticks.was_in_kernel || kernel_call(getrusage, RUSAGE_THREAD, &usage) < 0)
        return false;
    uint64_t before = thread->ticks.faults_at_kernel_tick;
    thread->ticks.faults_at_kernel_tick = (uint64_t)usage.ru_minflt;
    uint64_t least = touched.in_huge ? 1 : LEAST_FOR_A_TICK;
    return thread->ticks.faults_at_kernel_tick >= before + least &&
           arch_nearby_call(context).place == CALL_ELSEWHERE;
}

/* A huge page counts as one fault, so it shows only as a rise of the peak that faults leave over.
 */
struct touched_pages faults_take_pages(struct sampled_thread *thread, bool is_at_fault)
{
    uint64_t faults, peak;
    if (!read_usage(&faults, &peak))
        return (struct touched_pages){0};
    uint64_t pages = faults - thread->ticks.counted_faults;
    uint64_t explained = __atomic_load_n(&explained_pages, __ATOMIC_RELAXED);
    uint64_t rise = peak > explained ? peak - explained : 0;
    uint64_t huge = rise >= pages + LEAST_UNEXPLAINED ? rise - pages : 0;
    if (!is_at_fault && !huge && pages < FAULT_LEAST_AT_TICK)
        return (struct touched_pages){0};
    if (!__atomic_compare_exchange_n(&explained_pages, &explained,
                                     explained + huge + (pages < rise ? pages : rise), false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        huge = 0; /* another thread has had the rise */
    thread->ticks.counted_faults = faults;
    /* If nearly all the latest faults were of huge pages, so was the one that sent this signal. */
    thread->ticks.was_in_kernel |= is_at_fault && huge && 4 * pages <= 5 * (rise / PAGES_IN_HUGE);
    return (struct touched_pages){pages, huge};
}
