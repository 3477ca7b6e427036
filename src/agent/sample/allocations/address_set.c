#include "agent/sample/allocations/address_set.h"

#include "agent/sample/kernel.h"

enum {
    LEAST_CAPACITY = 1024
};

void address_set_deinit(struct address_set *set)
{
    if (set->slots)
        kernel_call(munmap, set->slots, set->capacity * sizeof *set->slots);
    *set = (struct address_set){0};
}

static size_t home_of(const struct address_set *set, uintptr_t address)
{
    return (address * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - __builtin_ctzl(set->capacity));
}

/* The slot that holds the address, or the free one where it would go. */
static size_t find(const struct address_set *set, uintptr_t address)
{
    size_t at = home_of(set, address);
    while (set->slots[at] && set->slots[at] != address)
        at = (at + 1) & (set->capacity - 1);
    return at;
}

static bool resize(struct address_set *set, size_t capacity)
{
    struct address_set resized = {pages_map(capacity * sizeof *set->slots), set->count, capacity};
    if (!resized.slots)
        return false;
    for (size_t i = 0; i < set->capacity; i++) {
        if (set->slots[i])
            resized.slots[find(&resized, set->slots[i])] = set->slots[i];
    }
    address_set_deinit(set);
    *set = resized;
    return true;
}

bool address_set_has(const struct address_set *set, uintptr_t address)
{
    return set->count && set->slots[find(set, address)];
}

bool address_set_add(struct address_set *set, uintptr_t address)
{
    if (2 * set->count >= set->capacity &&
        !resize(set, set->capacity ? 2 * set->capacity : LEAST_CAPACITY))
        return false;
    set->slots[find(set, address)] = address;
    set->count++;
    return true;
}

void address_set_remove(struct address_set *set, uintptr_t address)
{
    size_t mask = set->capacity - 1, hole = find(set, address);
    /* Each later address of the run moves into the hole, unless that is before its home. */
    for (size_t at = (hole + 1) & mask; set->slots[at]; at = (at + 1) & mask) {
        if (((at - home_of(set, set->slots[at])) & mask) >= ((at - hole) & mask)) {
            set->slots[hole] = set->slots[at];
            hole = at;
        }
    }
    set->slots[hole] = 0;
    if (8 * --set->count < set->capacity && set->capacity > LEAST_CAPACITY)
        resize(set, set->capacity / 2);
}
