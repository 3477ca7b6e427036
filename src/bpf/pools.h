/* Adds up the waits that get no snapshot, by their keys. See abi/ring.h. */
#pragma once

#include "bpf/callers_budget.h"

enum {
    POOLING_NS = 100000000,
    KEY_SLOTS = 16384,
};

/*
 * What is known of a key in one process. A key that is pushed out of its slot only gets a snapshot
 * that it did not need.
 */
struct key_slot {
    uint64_t tag;
    uint64_t snapshot_ns;    /* when it last had one */
    uint64_t unexplained_ns; /* in its waits since then */
};

struct key_slot key_slots[KEY_SLOTS];

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, SPAN_THREAD_SLOTS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} span_threads SEC(".maps");

abi_inline struct key_slot *get_key_slot(const struct followed_thread *thread)
{
    uint64_t tag = (thread->wait_key ^ thread->image) * 0x9e3779b97f4a7c15ull;
    struct key_slot *slot = &key_slots[(tag >> 32) & (KEY_SLOTS - 1)];
    if (slot->tag != tag)
        *slot = (struct key_slot){.tag = tag};
    return slot;
}

abi_inline bool has_stack(const struct key_slot *slot, uint64_t now_ns)
{
    return slot->snapshot_ns && now_ns - slot->snapshot_ns < WAIT_KEY_LIFE_NS;
}

/* If the ring is full, the time stays in the pool. */
static __attribute__((noinline)) void send_pool(const struct followed_thread *thread, uint32_t tid,
                                                struct wait_pool *pool)
{
    struct ring_pool record = {.pool = *pool};
    fill_event(&record.event, RING_POOL, thread->pid, tid, thread->image);
    if (bpf_ringbuf_output(&ring, &record, sizeof record, BPF_RB_NO_WAKEUP) == 0)
        pool->ns = 0;
}

struct pools_to_send {
    struct followed_thread *thread;
    uint32_t tid;
};

static long send_pool_turn(uint32_t index, const struct pools_to_send *pools)
{
    struct wait_pool *pool = &pools->thread->pools[index & (POOL_COUNT - 1)];
    if (pool->ns)
        send_pool(pools->thread, pools->tid, pool);
    return 0;
}

/* Global, and with a callback, so that the verifier goes through one turn of its loop, once. */
__attribute__((noinline)) int send_pools(uint32_t tid, uint64_t now_ns)
{
    struct followed_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (!thread)
        return 0;
    bpf_loop(POOL_COUNT, send_pool_turn, &(struct pools_to_send){thread, tid}, 0);
    thread->pooled_since_ns = now_ns;
    callers_set_odds(thread, now_ns);
    return 0;
}

/* A key and a subject that need the pool of others send that one off. */
abi_inline void add_to_pool(struct followed_thread *thread, uint32_t tid, uint64_t key, uint64_t ns)
{
    uint64_t hash = (key ^ thread->wait_subject) * 0x9e3779b97f4a7c15ull;
    struct wait_pool *pool = &thread->pools[(hash >> 32) & (POOL_COUNT - 1)];
    if (pool->key != key || pool->subject != thread->wait_subject) {
        if (pool->ns)
            send_pool(thread, tid, pool);
        if (pool->ns)
            count(&counters.lost_samples);
        *pool = (struct wait_pool){key, thread->wait_subject, 0};
    }
    pool->ns += ns;
}

abi_inline bool has_spans(uint32_t tid, uint64_t now_ns)
{
    uint32_t slot = tid % SPAN_THREAD_SLOTS;
    const uint64_t *until_ns = bpf_map_lookup_elem(&span_threads, &slot);
    return until_ns && now_ns < *until_ns &&
           bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < RING_SIZE / 4;
}
