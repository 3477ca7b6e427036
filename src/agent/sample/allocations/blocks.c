#include "agent/sample/allocations/blocks.h"

#include <linux/futex.h>
#include <unistd.h>

#include "agent/sample/allocations/address_set.h"

enum {
    SPIN_LIMIT = 200,
    BACKLOG_LIMIT = 1 << 20,
    /* A pyweft that has not looked for this long is stopped, and is not waited for. */
    READER_PATIENCE_NS = 2000 * NS_PER_MS,
};

enum lock_state {
    UNLOCKED,
    LOCKED,
    CONTENDED,
};

struct mapping {
    uintptr_t start, end;
};

uint64_t block_filter[(1 << BLOCK_FILTER_BITS) / 64];
int (*blocks_are_frozen)(void);

static uint32_t lock_word;
static thread_local_variable bool is_locking; /* against a signal handler that frees */

/* Under the lock. */
static struct {
    uint64_t image; /* of the recording that the rest belongs to, or 0 */
    struct sample_buffer log;
    struct address_set addresses;
    struct mapping *mappings;
    size_t mapping_count, mapping_capacity;
    uint8_t counters[1 << BLOCK_FILTER_BITS]; /* of the blocks behind each bit of the filter */
} live;

static bool lock(void)
{
    if (is_locking)
        return false;
    is_locking = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    for (int spin = 0; spin < SPIN_LIMIT; spin++) {
        uint32_t state = __atomic_load_n(&lock_word, __ATOMIC_RELAXED);
        if (state == UNLOCKED && __atomic_compare_exchange_n(&lock_word, &state, LOCKED, false,
                                                             __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return true;
    }
    /* In the child of a bare clone, the holder may be a thread that did not come along. */
    is_locking = session_is_callers();
    while (is_locking && __atomic_exchange_n(&lock_word, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
        kernel_call(futex, &lock_word, FUTEX_WAIT, CONTENDED);
    return is_locking;
}

static void unlock(void)
{
    if (__atomic_exchange_n(&lock_word, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
        kernel_call(futex, &lock_word, FUTEX_WAKE, 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    is_locking = false;
}

size_t blocks_count(void)
{
    return __atomic_load_n(&live.addresses.count, __ATOMIC_RELAXED);
}

static void clear(void)
{
    for (size_t i = 0; live.image && i < sizeof block_filter / sizeof *block_filter; i++) {
        if (!block_filter[i]) /* which leaves pages that were never used untouched */
            continue;
        __atomic_store_n(&block_filter[i], 0, __ATOMIC_RELAXED);
        for (size_t place = 64 * i; place < 64 * (i + 1); place++)
            live.counters[place] = 0;
    }
    address_set_deinit(&live.addresses);
    buffer_unmap(&live.log);
    live.image = live.mapping_count = 0;
}

/* Most children never have a sample, so the log is opened for the first one. */
static bool open_log(void)
{
    if (live.image == session.image)
        return true;
    clear();
    struct thread_entry *entry = session_claim_thread();
    if (!entry)
        return false;
    live.image = session.image;
    live.log = (struct sample_buffer){session.control, .entry = entry};
    __atomic_store_n(&entry->state, ENTRY_LIVE, __ATOMIC_RELEASE);
    return true;
}

static bool is_log_open(void)
{
    return live.image == session.image && session_is_sampling();
}

static bool write_log(enum buffer_record_kind kind, const struct block_record *block)
{
    size_t size = kind == RECORD_FREED ? offsetof(struct block_record, size) : sizeof *block;
    buffer_begin_sample(&live.log);
    struct block_record *record = buffer_add(&live.log, kind, size);
    if (record) {
        bytes_copy(record, block, size);
        record->time_ns = block->time_ns ? block->time_ns : kernel_clock(CLOCK_MONOTONIC);
    }
    return buffer_end_sample(&live.log);
}

void blocks_doubt(void)
{
    struct process_entry *process = __atomic_load_n(&session.process, __ATOMIC_ACQUIRE);
    if (process)
        __atomic_store_n(&process->doubted_ns, kernel_clock(CLOCK_MONOTONIC), __ATOMIC_RELEASE);
}

/* A counter that has reached its limit stays there. */
static void count_in_filter(uintptr_t address, int change)
{
    size_t place = block_place(address);
    uint8_t *counter = &live.counters[place];
    if (*counter != UINT8_MAX)
        *counter = (uint8_t)(*counter + change);
    uint64_t *word = &block_filter[place / 64], bit = UINT64_C(1) << place % 64;
    __atomic_store_n(word, *counter ? *word | bit : *word & ~bit, __ATOMIC_RELAXED);
}

/* Returns whether pyweft has been told. */
static bool write_free(uintptr_t address)
{
    if (!is_log_open() || (blocks_are_frozen && blocks_are_frozen()))
        return false;
    bool is_written = write_log(RECORD_FREED, &(struct block_record){.address = address});
    if (!is_written)
        blocks_doubt();
    return is_written;
}

static bool add_mapping(struct mapping mapping)
{
    if (live.mapping_count == live.mapping_capacity) {
        size_t size = live.mapping_capacity * sizeof mapping;
        size_t new_size = size ? 2 * size : PAGE_SIZE_LIMIT;
        long moved = size ? kernel_call(mremap, live.mappings, size, new_size, MREMAP_MAYMOVE)
                          : (long)pages_map(new_size);
        if (moved <= 0)
            return false;
        live.mappings = (struct mapping *)moved;
        live.mapping_capacity = new_size / sizeof mapping;
    }
    live.mappings[live.mapping_count++] = mapping;
    return true;
}

static uintptr_t page_end(uintptr_t address)
{
    return (address + (uintptr_t)getpagesize() - 1) & -(uintptr_t)getpagesize();
}

void blocks_add(const struct block_record *block, bool is_mapping)
{
    if (!lock())
        return;
    uintptr_t address = block->address;
    bool is_kept = open_log();
    if (is_kept && is_mapping) {
        is_kept = add_mapping((struct mapping){address, page_end(address + block->size)});
    } else if (is_kept && !address_set_has(&live.addresses, address)) {
        is_kept = address_set_add(&live.addresses, address);
        count_in_filter(address, is_kept);
    }
    if (is_kept)
        write_log(RECORD_ALLOCATED, block);
    unlock();
    blocks_await_reader(&live.log);
}

void blocks_remove(const void *block)
{
    if (!block || !lock())
        return;
    uintptr_t address = (uintptr_t)block;
    bool is_sampled = address_set_has(&live.addresses, address) && session_is_callers();
    if (is_sampled) {
        address_set_remove(&live.addresses, address);
        count_in_filter(address, -1);
        write_free(address);
    }
    unlock();
    if (is_sampled)
        blocks_await_reader(&live.log);
}

static void keep_part(uintptr_t start, uintptr_t end)
{
    if (start < end && add_mapping((struct mapping){start, end}))
        write_log(RECORD_REMAINS, &(struct block_record){.address = start, .size = end - start});
}

bool blocks_unmap(const void *start, size_t size)
{
    if (!__atomic_load_n(&live.mapping_count, __ATOMIC_RELAXED) || !session_is_callers() || !lock())
        return false;
    struct mapping cut = {(uintptr_t)start, page_end((uintptr_t)start + size)};
    bool is_sampled = false;
    for (size_t i = live.mapping_count; i-- > 0;) {
        struct mapping old = live.mappings[i];
        if (old.end <= cut.start || old.start >= cut.end)
            continue;
        is_sampled = true;
        live.mappings[i] = live.mappings[--live.mapping_count];
        if (write_free(old.start)) {
            keep_part(old.start, cut.start);
            keep_part(cut.end, old.end);
        }
    }
    unlock();
    return is_sampled;
}

/* A buffer starts again from its beginning only when it is empty. */
void blocks_await_reader(const struct sample_buffer *buffer)
{
    const struct sampler_control *control = session.control;
    struct thread_entry *entry = buffer->entry;
    uint64_t head = __atomic_load_n(&buffer->head, __ATOMIC_RELAXED);
    if (head % SAMPLER_BUFFER_SIZE < BACKLOG_LIMIT || buffer->control != control ||
        !control->allocations.is_fixed)
        return;
    session_wake_reader();
    while (session_is_sampling() && __atomic_load_n(&entry->tail, __ATOMIC_ACQUIRE) < head &&
           kernel_clock(CLOCK_MONOTONIC) <
               __atomic_load_n(&control->awake_ns, __ATOMIC_RELAXED) + READER_PATIENCE_NS)
        kernel_sleep(NS_PER_MS);
}

void blocks_release(void)
{
    if (!lock())
        return;
    if (!is_log_open())
        clear();
    unlock();
}

/* If another thread held the lock, the tables may be half changed, and are left where they are. */
void blocks_forget_parent(void)
{
    live.log.mapping = NULL;
    if (lock_word != UNLOCKED) {
        live.addresses = (struct address_set){0};
        live.mapping_capacity = 0;
    }
    lock_word = UNLOCKED;
    clear();
}
