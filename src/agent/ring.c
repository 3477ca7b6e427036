#include "agent/ring.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

#include "abi/trace/trace_clock.h"

enum {
    /* The slow path runs at least this often, and sees whether pyweft is still there. */
    STRIDE = 64 << 10,
    SLEEP_NS = 10 * 1000 * 1000,
    TIMEOUT_NS = 2000 * 1000 * 1000, /* with a pyweft that shows no sign of work */
};

struct reader_wait {
    uint32_t heartbeat;
    uint64_t waited_ns;
};

/*
 * pyweft may be busy for long, reading symbols. It is given up on only when it stands still. Sleeps
 * are added up, and no clock is read, so that a Ctrl-Z, which stops both, does not count.
 */
static bool keeps_waiting(struct reader_wait *wait)
{
    uint32_t heartbeat = __atomic_load_n(&agent.control->heartbeat, __ATOMIC_RELAXED);
    if (heartbeat != wait->heartbeat)
        *wait = (struct reader_wait){heartbeat, 0};
    wait->waited_ns += SLEEP_NS;
    return agent_is_wanted() && wait->waited_ns < TIMEOUT_NS;
}

static void ring_doorbell(void)
{
    __atomic_add_fetch(&agent.control->doorbell, 1, __ATOMIC_RELEASE);
    agent_syscall(SYS_futex, (long)&agent.control->doorbell, FUTEX_WAKE, 1, 0, 0, 0);
}

static void ask_for_drain(void)
{
    if (!__atomic_load_n(&agent.control->is_draining, __ATOMIC_RELAXED))
        ring_doorbell();
}

static void mark_stalled(const struct reader_wait *wait)
{
    __atomic_store_n(&agent.process->stalled_at, 1 + (uint64_t)wait->heartbeat, __ATOMIC_RELAXED);
}

/* After a wait for pyweft has timed out, no thread waits again until its heartbeat changes. */
static bool is_stalled(void)
{
    return __atomic_load_n(&agent.process->stalled_at, __ATOMIC_RELAXED) ==
           1 + (uint64_t)__atomic_load_n(&agent.control->heartbeat, __ATOMIC_RELAXED);
}

static void futex_wait(uint32_t *word, uint32_t value)
{
    static const struct timespec timeout = {.tv_nsec = SLEEP_NS};
    agent_syscall(SYS_futex, (long)word, FUTEX_WAIT, value, (long)&timeout, 0, 0);
}

static uint64_t window(void)
{
    return __atomic_load_n(&agent.control->window, __ATOMIC_RELAXED);
}

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* `end` may lie beyond padding, which counts as written. */
static bool wait_for_room(struct agent_ring *ring, uint64_t end)
{
    struct trace_slot *slot = ring->slot;
    for (struct reader_wait wait = {0};;) {
        uint64_t tail = __atomic_load_n(&slot->tail, __ATOMIC_ACQUIRE);
        /* After a loss, resume only when half of the ring is free, or the next loss would follow.
         */
        if (end - tail <= TRACE_RING_SIZE &&
            (!ring->has_lost || ring->head - tail <= window() / 2)) {
            uint64_t edge = end - end % TRACE_RING_SIZE + window();
            ring->limit = min(min(end + STRIDE, tail + TRACE_RING_SIZE), edge);
            if (end - tail >= window() / 4)
                ask_for_drain();
            return true;
        }
        if (agent.settings.options & TRACE_NEVER_WAIT || is_stalled())
            return false;
        if (!keeps_waiting(&wait)) {
            mark_stalled(&wait);
            return false;
        }
        if (!ring->waiting_since)
            ring->waiting_since = trace_ticks();
        ask_for_drain();
        __atomic_store_n(&slot->wants_room, 1, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&slot->tail, __ATOMIC_SEQ_CST) == tail)
            futex_wait(&slot->wants_room, 1);
    }
}

static bool make_room(struct agent_thread *thread, uint64_t size)
{
    struct agent_ring *ring = &thread->ring;
    if (ring->head + size <= ring->limit)
        return true;
    if (!agent_is_wanted())
        thread->is_quiet = true;
    return !thread->is_quiet && !ring->is_scratch && wait_for_room(ring, ring->head + size);
}

bool ring_has_room(struct agent_thread *thread)
{
    return make_room(thread, 2 * sizeof(struct trace_record));
}

static void append(struct agent_ring *ring, struct trace_record record, const void *payload)
{
    struct trace_record *place = (struct trace_record *)(ring->data + ring->head % TRACE_RING_SIZE);
    *place = record;
    if (record.size)
        agent_copy(place + 1, payload, record.size);
    ring->head += trace_record_span(record.size);
}

static bool put(struct agent_thread *thread, struct trace_record record, const void *payload)
{
    struct agent_ring *ring = &thread->ring;
    if (thread->is_quiet || (!ring->slot && !agent_thread_reopen(thread)))
        return false;
    uint64_t mark = ring->has_lost ? sizeof record : 0, span = trace_record_span(record.size);
    uint64_t offset = (ring->head + mark) % TRACE_RING_SIZE;
    bool fits = ring->head + mark + span <= ring->limit || offset + span <= window();
    uint64_t padding = fits && offset + span <= TRACE_RING_SIZE ? 0 : TRACE_RING_SIZE - offset;
    if (!make_room(thread, mark + padding + span)) {
        ring->limit = ring->fast_limit = 0;
        return false;
    }
    if (mark) {
        append(ring, (struct trace_record){ring->lost_since, ring->lost_exits, TRACE_LOST, 0, 0},
               NULL);
        ring->has_lost = false;
        ring->lost_exits = 0;
    }
    if (padding) {
        append(ring, (struct trace_record){.kind = TRACE_PADDING}, NULL);
        ring->head += padding - sizeof record;
    }
    append(ring, record, payload);
    __atomic_store_n(&ring->slot->head, ring->head, __ATOMIC_RELEASE);
    return true;
}

bool ring_put(struct agent_thread *thread, struct trace_record record, const void *payload)
{
    bool is_written = put(thread, record, payload);
    uint64_t since = thread->ring.waiting_since;
    /* pyweft answers a request in the ring, so nothing may follow one. */
    if (unlikely(since) && is_written && record.kind != TRACE_REQUEST) {
        struct trace_event wait = {.end_ticks = trace_ticks()};
        put(thread, (struct trace_record){since, EVENT_OF_RING_FULL, TRACE_EVENT, 0, sizeof wait},
            &wait);
    }
    thread->ring.waiting_since = 0;
    return is_written;
}

void ring_count_loss(struct agent_thread *thread, uint64_t ticks, bool was_open)
{
    struct agent_ring *ring = &thread->ring;
    if (thread->is_quiet || !ring->slot)
        return;
    if (!ring->has_lost)
        ring->lost_since = ticks;
    ring->has_lost = true;
    ring->lost_exits += was_open;
    __atomic_store_n(&ring->slot->lost, ring->slot->lost + (was_open ? 1 : 2), __ATOMIC_RELAXED);
    ring->fast_limit = 0;
}

void ring_update_fast_limit(struct agent_thread *thread)
{
    bool is_plain = !(agent.settings.options & TRACE_FILTERED) && !thread->pending &&
                    !thread->ring.has_lost && !thread->is_quiet;
    thread->ring.fast_limit = is_plain ? thread->ring.limit : 0;
}

void agent_note(struct agent_thread *thread, const char *sentence)
{
    uint16_t size = agent_length(sentence, TRACE_PAYLOAD_LIMIT);
    ring_put(thread, (struct trace_record){.kind = TRACE_NOTE, .size = size}, sentence);
}

static bool wait_for_reply(struct trace_slot *slot, uint32_t serial)
{
    for (struct reader_wait wait = {0};;) {
        uint32_t state = __atomic_load_n(&slot->request, __ATOMIC_ACQUIRE);
        if (state == request_word(serial, REQUEST_ANSWERED))
            return true;
        if (!life_is_held(&agent.control->reader))
            return false;
        if (state == request_word(serial, REQUEST_ASKED) && !keeps_waiting(&wait) &&
            __atomic_compare_exchange_n(&slot->request, &state, REQUEST_IDLE, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            mark_stalled(&wait);
            return false;
        }
        futex_wait(&slot->request, state);
    }
}

struct agent_reply agent_ask(struct agent_thread *thread, enum trace_request request,
                             const void *payload, size_t size)
{
    struct agent_ring *ring = &thread->ring;
    if (thread->is_quiet || !agent_is_wanted() || is_stalled() ||
        (!ring->slot && !agent_thread_reopen(thread)))
        return (struct agent_reply){0};
    struct trace_slot *slot = ring->slot;
    uint32_t serial = ++slot->request_serial;
    struct trace_record record = {serial, request, TRACE_REQUEST, 0, size};
    __atomic_store_n(&slot->request, request_word(serial, REQUEST_ASKED), __ATOMIC_RELEASE);
    if (!ring_put(thread, record, payload))
        return (struct agent_reply){0};
    ring_doorbell();
    if (!wait_for_reply(slot, serial))
        return (struct agent_reply){0};
    return (struct agent_reply){ring->data, slot->reply_size};
}
