/* A hash set of non-zero addresses, in pages of its own, which grows and shrinks with them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. */
struct address_set {
    uintptr_t *slots;
    size_t count, capacity;
};

void address_set_deinit(struct address_set *set);

bool address_set_has(const struct address_set *set, uintptr_t address);

/* It must not be in the set. False if there is no memory for it. */
bool address_set_add(struct address_set *set, uintptr_t address);

/* It must be in the set. */
void address_set_remove(struct address_set *set, uintptr_t address);
