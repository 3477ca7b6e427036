/*
 * Gives each object's address a node's number, in about a byte an object. Those that are added
 * before index_seal are numbered by address, from a bitmap. Later ones follow as they come.
 */
#pragma once

#include "heap/copy/image.h"
#include "heap/graph.h"

enum {
    INDEX_GRAIN = 16, /* the alignment of an object that an allocator has given out */
    INDEX_REGION_WORDS = 512,
    INDEX_REGION_BYTES = INDEX_REGION_WORDS * 64 * INDEX_GRAIN,
    INDEX_RECENT = 256,
};

struct index_region {
    uint64_t start;
    uint64_t bits[INDEX_REGION_WORDS];
    uint32_t first_nodes[INDEX_REGION_WORDS]; /* that of each word's lowest bit */
};

/* A zeroed one is empty. */
struct object_index {
    struct map regions; /* start -> struct index_region */
    struct index_region *recent[INDEX_RECENT];
    VECTOR(struct index_region *) sorted;
    uint64_t sealed_count;
    struct map late_nodes; /* address -> 1 + its node */
    VECTOR(uint64_t) late;
};

void index_deinit(struct object_index *index);

/* Both are for before index_seal. */
void index_mark(struct object_index *index, uint64_t address);
void index_unmark(struct object_index *index, uint64_t address);

void index_seal(struct object_index *index);

/* For after it. Returns the new node. */
uint32_t index_add_late(struct object_index *index, uint64_t address);

static inline uint64_t index_count(const struct object_index *index)
{
    return index->sealed_count + index->late.size;
}

uint64_t index_address(const struct object_index *index, uint32_t node);

static inline struct index_region *index_region(struct object_index *index, uint64_t address)
{
    uint64_t start = address - address % INDEX_REGION_BYTES;
    struct index_region **recent = &index->recent[address / INDEX_REGION_BYTES % INDEX_RECENT];
    if (!*recent || (*recent)->start != start)
        *recent = map_get_pointer(&index->regions, start);
    return *recent;
}

/* The builtin is a call into libgcc on the baseline x86-64. */
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (uint32_t)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

/* NO_NODE if no known object is there. */
static inline uint32_t index_find(struct object_index *index, uint64_t address)
{
    const struct index_region *region = index_region(index, address);
    if (region && address % INDEX_GRAIN == 0) {
        uint64_t place = address % INDEX_REGION_BYTES / INDEX_GRAIN;
        uint64_t bits = region->bits[place / 64], bit = UINT64_C(1) << place % 64;
        if (bits & bit)
            return region->first_nodes[place / 64] + count_bits(bits & (bit - 1));
    }
    uint64_t late = map_get(&index->late_nodes, address);
    return late ? (uint32_t)(late - 1) : NO_NODE;
}

/* The address of the lowest of `bits`, which are from that word of the region. */
static inline uint64_t region_address(const struct index_region *region, size_t word, uint64_t bits)
{
    return region->start + (word * 64 + (uint64_t)__builtin_ctzll(bits)) * INDEX_GRAIN;
}
