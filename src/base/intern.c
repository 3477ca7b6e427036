#include "base/intern.h"

#include <xxhash.h>

#include "base/random.h"

void intern_deinit(struct intern_table *table)
{
    vector_for_each(item, &table->items)
        free((void *)item->data);
    vector_deinit(&table->items);
    map_deinit(&table->ids);
}

static void push_copy(struct intern_table *table, struct str bytes)
{
    char *copy = xcalloc(bytes.size + 1, 1);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    vector_push(&table->items, (struct str){copy, bytes.size});
}

/* Different bytes with the same hash take the next free key. */
static uint32_t search(const struct intern_table *table, struct str bytes, uint64_t *key)
{
    *key = XXH3_64bits_withSeed(bytes.data, bytes.size, table->seed);
    uint32_t id;
    while ((id = (uint32_t)map_get(&table->ids, *key)) && !str_equal(intern_get(table, id), bytes))
        ++*key;
    return id;
}

uint32_t intern_find(const struct intern_table *table, struct str bytes)
{
    return search(table, bytes, &(uint64_t){0});
}

uint32_t intern(struct intern_table *table, struct str bytes, bool *added)
{
    if (!table->seed)
        table->seed = random_number();
    uint64_t key;
    uint32_t id = search(table, bytes, &key);
    if (added)
        *added = !id;
    if (id)
        return id;

    push_copy(table, bytes);
    map_put(&table->ids, key, table->items.size);
    return (uint32_t)table->items.size;
}

void intern_append(struct intern_table *table, struct str bytes)
{
    bool added;
    intern(table, bytes, &added);
    if (!added)
        push_copy(table, bytes);
}
