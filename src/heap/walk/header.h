/* The words that every object starts with. */
#pragma once

#include "heap/walk/types.h"

enum {
    DEBUG_HEADER_SIZE = 16,
    COUNT_IMMORTAL = 1 << 29,
    /* Without a reference to it, more than this is taken for a pointer that looks like a count. */
    COUNT_PLAUSIBLE = 1 << 22,
};

/* 0 for an object that is dead, and waits in a free list. */
static inline int32_t reference_count(struct walk *walk, uint64_t object)
{
    if (walk->python.free_threaded) {
        const int64_t deferred = INT64_MAX / 8; /* added where the collector does the counting */
        uint32_t local = image_u32(walk->image, object + walk->heap.object_local_count);
        int64_t shared = (int64_t)walk_word(walk, object + walk->heap.object_shared_count) >> 2;
        if (local == UINT32_MAX)
            return COUNT_IMMORTAL;
        int64_t count = shared + local;
        if (count > deferred - COUNT_IMMORTAL && count < deferred + COUNT_IMMORTAL)
            return (int32_t)MAX(count - deferred, 1);
        return count > 0 && count < COUNT_IMMORTAL ? (int32_t)count : 0;
    }
    /* From 3.14 the top 16 bits are flags, and a free list links its objects through this word. */
    uint64_t count = walk_word(walk, object) << 16 >> 16;
    return count > UINT32_MAX ? 0 : (int32_t)MIN(count, COUNT_IMMORTAL);
}

static inline bool has_plausible_count(struct walk *walk, uint64_t object)
{
    enum {
        STATIC_COUNT = 999999999,     /* what 3.11 gives its static objects to begin with */
        UNUSED_STATE_BITS = 0xfcff00, /* of the flags and the lock, in a free-threaded build */
    };
    int32_t count = reference_count(walk, object);
    if (!count || (count >= COUNT_PLAUSIBLE && count < COUNT_IMMORTAL))
        return false;
    if (walk->python.free_threaded)
        return !(walk_word(walk, object + sizeof object) & UNUSED_STATE_BITS);
    if (count < COUNT_IMMORTAL)
        return true;
    int32_t whole = (int32_t)walk_word(walk, object);
    return walk->python.minor >= 12 ? whole < 0
                                    : labs((long)whole - STATIC_COUNT) < COUNT_PLAUSIBLE;
}

static inline bool is_static_type(struct walk *walk, uint64_t object, const struct heap_type *type)
{
    return type->shape == SHAPE_TYPE &&
           !(walk_word(walk, object + walk->layout.type_flags) & TYPE_IS_HEAP);
}

static inline bool is_tracked(struct walk *walk, uint64_t object, const struct heap_type *type)
{
    if (!(type->flags & TYPE_HAS_GC) || is_static_type(walk, object, type))
        return false;
    return walk->python.free_threaded
               ? image_u8(walk->image, object + walk->heap.object_gc_bits) & 1
               : walk_word(walk, object - GC_HEAD_SIZE) > 7; /* the low bits are flags */
}

/* Whether the collector's head before an object agrees with its neighbours. */
static inline bool has_sound_links(struct walk *walk, uint64_t object)
{
    enum {
        FLAG_MASK = 3,
        IS_COLLECTING = 2, /* then the link to the previous one holds a count instead */
    };
    if (walk->python.free_threaded) /* there are none */
        return true;
    uint64_t head = object - GC_HEAD_SIZE, mask = ~(uint64_t)FLAG_MASK;
    uint64_t next = walk_word(walk, head) & mask, previous = walk_word(walk, head + sizeof head);
    if (!next)
        return previous <= FLAG_MASK;
    return (walk_word(walk, next + sizeof head) & mask) == head ||
           (walk_word(walk, previous & mask) & mask) == head ||
           (previous & IS_COLLECTING && previous <= UINT32_MAX);
}

/* -X dev and debug builds start a block with its size, a letter and guard bytes. Gives that or 0.
 */
static inline char debug_domain(struct walk *walk, uint64_t block)
{
    uint64_t word = walk_word(walk, block + sizeof block);
    return (char)(word >> 8 == UINT64_C(0xfdfdfdfdfdfdfd) ? word : 0);
}
