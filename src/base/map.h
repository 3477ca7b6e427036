/*
 * A hash map from 64-bit keys to non-zero 64-bit values or pointers. A zeroed map is empty.
 *
 * Its hash is fixed, and so is the order of its entries, until keys crowd together as only those
 * do that were chosen for it. From then on the hash is random.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    union {
        uint64_t value; /* 0 marks a free slot */
        void *pointer;
    };
};

enum {
    MAP_RUN_LIMIT = 1024 /* of full slots in a row; by chance, one slot in 10^17 starts so many */
};

struct map {
    struct map_entry *entries;
    size_t size, capacity;
    uint64_t seed; /* 0 while the hash is fixed */
};

void map_deinit(struct map *map);

/* Also frees every value, which must be a pointer from malloc. */
void map_deinit_and_free(struct map *map);

void map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);

/* For a map of sums, in which an absent key stands for 0. */
void map_add(struct map *map, uint64_t key, uint64_t amount);

/* The entry with the largest value; a zeroed one if the map is empty. */
struct map_entry map_largest(const struct map *map);

static inline size_t map_home(const struct map *map, uint64_t key)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    if (__builtin_expect(map->seed != 0, 0)) {
        key = (key ^ map->seed) * golden;
        key = (key ^ (key >> 32)) * (map->seed | 1);
    }
    /* Fibonacci hashing, folded first so that keys which differ only in high bits spread too. */
    return (size_t)(((key ^ (key >> 29)) * golden) >> 32) & (map->capacity - 1);
}

/* The entry that holds `key`, or the free one where it would go. The map must have capacity. */
static inline struct map_entry *map_slot(const struct map *map, uint64_t key)
{
    size_t i = map_home(map, key);
    while (map->entries[i].value && map->entries[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

/* 0 if absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_slot(map, key)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return map->capacity ? map_slot(map, key)->pointer : NULL;
}

static inline void map_put_pointer(struct map *map, uint64_t key, void *pointer)
{
    map_put(map, key, (uintptr_t)pointer);
}

/* `entry` points at each entry in turn, in no order. The body must not add or remove keys. */
#define map_for_each(entry, map)                                                                   \
    for (struct map_entry *entry = map_next(map, NULL); (entry); (entry) = map_next(map, entry))

struct map_entry *map_next(const struct map *map, const struct map_entry *previous);
