#include "sample/waits/round.h"

#include "base/clock.h"
#include "sample/python/thread_names.h"
#include "sample/python/ufuncs.h"

enum {
    POLLING_SHARE = 40,                /* one part in this many of a CPU */
    CREDIT_LIMIT_NS = 250 * NS_PER_MS, /* enough to read hundreds of new threads at once */
    ROUND_LIMIT_NS = 2500 * NS_PER_US,
    THREADS_FOR_SHARE = 400, /* each this many bring another part */
    SHARE_LIMIT = 8,
    THRIFTY_SHARE = 1000,
    THRIFTY_CREDIT_LIMIT_NS = 100 * NS_PER_MS,
    THRIFTY_PATIENCE_NS = 2000 * NS_PER_MS,
    BRIEF_ROUND_NS = 50 * NS_PER_US,
};

void round_continue(struct round *round, struct tracker *tracker, uint64_t now_ns, bool is_brief,
                    void (*visit)(void *context, struct thread *, uint64_t now_ns), void *context)
{
    const struct registry *registry = tracker->registry;
    uint64_t interval = now_ns - round->credited_ns;
    round->credit_ns += (int64_t)(interval / (round->is_thrifty ? THRIFTY_SHARE : POLLING_SHARE) *
                                  MIN(1 + registry->threads.size / THREADS_FOR_SHARE, SHARE_LIMIT));
    round->credit_ns =
        MIN(round->credit_ns, round->is_thrifty ? THRIFTY_CREDIT_LIMIT_NS : CREDIT_LIMIT_NS);
    round->credited_ns = now_ns;

    /* A round must leave time for sampling. */
    int64_t limit = (int64_t)MIN(interval / 2, is_brief ? BRIEF_ROUND_NS : ROUND_LIMIT_NS);
    int64_t allowed = MIN(round->credit_ns, limit), spent = 0;
    /* The last half of a small budget is kept for threads that may be hung. */
    bool is_short = round->is_thrifty && round->credit_ns < THRIFTY_CREDIT_LIMIT_NS / 2;
    uint64_t start = clock_now(), idle_ns = now_ns - (is_short ? THRIFTY_PATIENCE_NS : 0);
    for (size_t left = registry->threads.size; left > 0 && spent < allowed; left--) {
        struct thread *thread = registry->threads.data[round->next++ % registry->threads.size];
        if (idle_ns < thread->active_until_ns)
            continue;
        visit(context, thread, now_ns);
        spent = (int64_t)(clock_now() - start);
    }
    /* Time that pyweft spent off the CPU, or loading symbols, is not polling's fault. */
    round->credit_ns -= MIN(spent, 2 * limit);
    thread_names_update(tracker, now_ns);
    ufunc_names_update(tracker, now_ns);
}
