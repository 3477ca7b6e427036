#include "agent/sample/allocations/sampling.h"

#include "agent/sample/ticks.h"

enum {
    /* While nothing is sampled, a thread looks for a recording after this many bytes. */
    IDLE_INTERVAL = 4096,
    /* The interval grows by its first value for each so many live samples. */
    LIVE_STEP = 8192,

    /* A process has 250 samples a second of small blocks, and 100 of each power of two above. */
    SMALL_COST_NS = NS_PER_S / 250,
    LARGE_COST_NS = NS_PER_S / 100,
    /* A sample counts once more for each so many bytes of its stack, or that pyweft is behind. */
    STACK_COST_STEP = 32 << 10,
    BACKLOG_COST_STEP = 1 << 20,
};

/* Before that, it may use up this much time's worth at once. */
#define BURST_NS (4 * NS_PER_S)

thread_local_variable struct countdown countdown;
enum upkeep (*allocation_upkeep)(void);

/* Apart, so that a flood of one size does not blur the others. */
static struct pace small_pace, large_paces[64];
static uint64_t last_serial;

/* SplitMix64. */
static uint64_t next_random(void)
{
    if (!countdown.random)
        countdown.random = kernel_clock(CLOCK_MONOTONIC) ^ (uint64_t)kernel_call(gettid) << 40;
    return random_mix(countdown.random += UINT64_C(0x9e3779b97f4a7c15));
}

/*
 * An exponential variable: -mean * ln(u). It uses integers, which leave the program's
 * floating-point flags alone. Each squaring of the mantissa gives one more bit of its binary
 * logarithm.
 */
static uint64_t draw(uint64_t mean)
{
    enum {
        FRACTION_BITS = 20
    };
    const uint64_t ln2 = 0xb17217f8; /* with 32 bits of fraction */
    uint64_t bits = next_random() | 1, zeros = (uint64_t)__builtin_clzl(bits);
    uint64_t mantissa = bits << zeros >> 32, fraction = 0;
    for (int i = 0; i < FRACTION_BITS; i++) {
        mantissa *= mantissa;
        uint64_t carry = mantissa >> 63;
        fraction = fraction << 1 | carry;
        mantissa >>= 31 + carry;
    }
    uint64_t log2 = ((zeros + 1) << FRACTION_BITS) - fraction;
    return (uint64_t)((unsigned __int128)mean * log2 * ln2 >> (FRACTION_BITS + 32));
}

static void start_countdown(const struct allocation_settings *settings)
{
    uint64_t interval = settings->interval;
    if (!settings->is_fixed) {
        interval *= pace_factor(&small_pace, kernel_clock(CLOCK_MONOTONIC), BURST_NS) +
                    blocks_count() / LIVE_STEP;
    }
    countdown.image = session.image;
    countdown.interval = interval;
    countdown.left = interval ? draw(interval) : 0;
}

void allocation_restart(void)
{
    countdown.left = countdown.image = countdown.random = 0;
}

/* NULL if the thread can have no buffer, as when it is ending. */
static struct sampled_thread *joined_thread(void)
{
    if (!thread_self || !thread_has_joined(thread_self)) {
        uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX); /* an invitation does the same */
        ticks_join(NULL);
        signals_mask(SIG_SETMASK, mask);
    }
    struct sampled_thread *thread = thread_self;
    return thread && thread_has_joined(thread) && !thread->is_busy ? thread : NULL;
}

/* Returns how many ordinary samples it is worth in cost. */
static uint64_t write_stack(struct block_record *block)
{
    struct sampled_thread *thread = joined_thread();
    if (!thread)
        return 1;
    struct sample_buffer *buffer = &thread->buffer;
    if (buffer->is_full && __atomic_load_n(&buffer->entry->tail, __ATOMIC_RELAXED) != buffer->head)
        return SAMPLER_BUFFER_SIZE / BACKLOG_COST_STEP; /* it would be taken in vain */
    thread->is_busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct registers registers = {0};
    arch_read_own_registers(&registers);
    buffer_begin_sample(buffer);
    snapshot_take(thread_snapshotter(thread), &registers);
    uint64_t serial = __atomic_add_fetch(&last_serial, 1, __ATOMIC_RELAXED);
    uint64_t *record = buffer_add(buffer, RECORD_ALLOCATOR, sizeof serial);
    if (record)
        *record = serial;
    block->serial = buffer_end_sample(buffer) ? serial : 0;
    uint64_t cost =
        1 + (buffer->end - buffer->start) / STACK_COST_STEP + buffer->start / BACKLOG_COST_STEP;
    blocks_await_reader(buffer);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->is_busy = false;
    return cost;
}

static void take(struct block_record *block, bool is_mapping, struct pace *pace, uint64_t cost_ns)
{
    if (session.control->is_paused || !session_is_callers())
        return;
    block->time_ns = kernel_clock(CLOCK_MONOTONIC);
    pace_charge(pace, block->time_ns, cost_ns * write_stack(block));
    blocks_add(block, is_mapping);
}

static void consider_large(struct block_record *block, bool is_mapping,
                           const struct allocation_settings *settings)
{
    struct pace *pace = &large_paces[__builtin_clzl(block->size)];
    if (settings->interval)
        block->one_in = pace_factor(pace, kernel_clock(CLOCK_MONOTONIC), BURST_NS);
    if (next_random() % block->one_in == 0)
        take(block, is_mapping, pace, LARGE_COST_NS);
}

/* The distribution has no memory, so a new countdown may begin at any block. */
static void consider_small(struct block_record *block, bool is_mapping,
                           const struct allocation_settings *settings)
{
    if (countdown.image != session.image)
        start_countdown(settings);
    if (allocation_counts_down(block->size))
        return;
    block->interval = countdown.interval;
    take(block, is_mapping, &small_pace, SMALL_COST_NS);
    start_countdown(settings);
}

void *allocation_sample(void *block, size_t size, bool is_mapping)
{
    if (!block)
        return NULL;
    int saved_errno = errno;
    countdown.depth++;
    enum upkeep upkeep = allocation_upkeep();
    struct block_record record = {.address = (uintptr_t)block, .size = size, .one_in = 1};
    if (upkeep != UPKEEP_OFF) {
        (size >= LARGE_BLOCK_SIZE ? consider_large : consider_small)(&record, is_mapping,
                                                                     &session.control->allocations);
    }
    if (upkeep != UPKEEP_ON) {
        countdown.image = 0;
        countdown.left = upkeep == UPKEEP_OFF ? IDLE_INTERVAL : 0;
    }
    countdown.depth--;
    errno = saved_errno;
    return block;
}
