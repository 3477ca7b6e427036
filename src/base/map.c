#include "base/map.h"

#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void map_deinit_and_free(struct map *map)
{
    map_for_each(entry, map)
        free(entry->pointer);
    map_deinit(map);
}

static void rebuild(struct map *map, size_t capacity)
{
    struct map old = *map;
    map->capacity = capacity;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    map_for_each(entry, &old)
        *map_slot(map, entry->key) = *entry;
    free(old.entries);
}

/* The full slots in a row around `entry`. A search for an absent key may pass them all. */
static size_t run_length(const struct map *map, const struct map_entry *entry)
{
    size_t mask = map->capacity - 1, first = (size_t)(entry - map->entries), last = first;
    while (map->entries[(first - 1) & mask].value)
        first--;
    while (map->entries[(last + 1) & mask].value)
        last++;
    return last - first + 1;
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    assert(value);
    if (4 * (map->size + 1) > 3 * map->capacity)
        rebuild(map, map->capacity ? 2 * map->capacity : 16);
    struct map_entry *entry = map_slot(map, key);
    bool is_new = !entry->value;
    entry->key = key;
    entry->value = value;
    if (is_new && ++map->size > MAP_RUN_LIMIT && run_length(map, entry) > MAP_RUN_LIMIT) {
        map->seed = random_number();
        rebuild(map, map->capacity);
    }
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    /* Pull later entries of the run into the hole, so that no tombstone is needed. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_slot(map, key) - map->entries);
    for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
        size_t displacement = (i - map_home(map, map->entries[i].key)) & mask;
        if (displacement >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].value = 0;
    map->size--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            return &map->entries[i];
    }
    return NULL;
}

void map_add(struct map *map, uint64_t key, uint64_t amount)
{
    if (amount)
        map_put(map, key, map_get(map, key) + amount);
}

struct map_entry map_largest(const struct map *map)
{
    struct map_entry largest = {0};
    map_for_each(entry, map)
        largest = entry->value > largest.value ? *entry : largest;
    return largest;
}
