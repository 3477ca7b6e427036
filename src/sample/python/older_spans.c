#include "sample/python/older_spans.h"

#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cpython/suspended/span.h"
#include "process/span_history.h"
#include "sample/python/suspended.h"

enum {
    NOTICE_NS = 100 * NS_PER_MS, /* a span that begins later than this has found pyweft */
    /* Each step of an event loop has to be looked at anew, and most programs have no spans. */
    MISS_LIMIT = 256,
    RETRY_INTERVAL = 64,
    TENANT_COUNT = 1024,
    REUSE_DOUBT_NS = 200 * NS_PER_MS,
};

/* A thread's last one. */
struct look {
    uint64_t context, context_version;
    uint64_t labels_hash; /* 0 if it found no span */
    uint64_t misses;      /* in a row */
};

/* The span that was last found in the context at an address. */
struct tenant {
    uint64_t context, span;
    uint64_t trusted_ns;
};

/*
 * A context is read after its sample, when a successor may have its address. It is the sampled one
 * if the thread has not switched since, or if it has had the same span since before the sample.
 */
static bool is_sampled_context(struct process *process, const struct python_notes *notes,
                               uint64_t span, uint64_t sampled_ns)
{
    static const struct slot_type type = {TENANT_COUNT * sizeof(struct tenant),
                                          .is_permanent = true};
    if (!span && !slots_find(&process->slots, &type))
        return false;
    struct tenant *tenant = process_slot(process, &type);
    tenant += XXH3_64bits(&notes->context, sizeof notes->context) % TENANT_COUNT;
    if (tenant->context != notes->context || tenant->span != span) {
        uint64_t doubt_ns = tenant->context == notes->context ? REUSE_DOUBT_NS : 0;
        *tenant = (struct tenant){notes->context, span, clock_now() + doubt_ns};
    }
    return span && (sampled_ns >= tenant->trusted_ns ||
                    memory_follow(process_memory(process), notes->state,
                                  process->interpreter.process.layout.thread_context_version) ==
                        notes->context_version);
}

static bool read_labels(struct thread *thread, const struct python_notes *notes, uint64_t time_ns,
                        struct buffer *labels)
{
    struct span_bounds bounds = {MIN(time_ns, thread->since_ns + NOTICE_NS), time_ns};
    uint64_t span;
    bool is_read = context_read_labels(suspended_reader_of(thread->process), notes->context, bounds,
                                       &span, labels);
    if (is_read && !is_sampled_context(thread->process, notes, span, time_ns))
        labels->size = 0;
    return is_read;
}

void older_spans_sight(struct thread *thread, const struct python_notes *notes, uint64_t time_ns)
{
    static const struct slot_type type = {sizeof(struct look), .is_permanent = true};
    if (!notes->state || (!notes->context && !slots_find(&thread->slots, &type)))
        return;
    struct look *last = thread_slot(thread, &type);
    bool is_same =
        last->context == notes->context && last->context_version == notes->context_version;
    if (!last->labels_hash &&
        (is_same || (++last->misses > MISS_LIMIT && last->misses % RETRY_INTERVAL)))
        return;
    if (span_history_was_told(thread, time_ns))
        return;

    cleanup(buffer_deinit) struct buffer labels = {0};
    /* A failed read is no sign that the span which was found in this context has ended. */
    bool is_read = !notes->context || read_labels(thread, notes, time_ns, &labels);
    if (!is_read && is_same)
        return;
    uint64_t hash = labels.size ? XXH3_64bits(labels.data, labels.size) : 0;
    /* If the span has ended since the sample, the program has said when. */
    if (hash != last->labels_hash && is_same && span_history_was_told(thread, clock_now()))
        return;
    if (hash != last->labels_hash)
        span_history_add_found(thread, time_ns, buffer_str(&labels));
    uint64_t context = is_read ? notes->context : 0; /* so the next sample tries again */
    *last = (struct look){context, notes->context_version, hash, hash ? 0 : last->misses};
}
