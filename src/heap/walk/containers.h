/*
 * The contents of containers. Each function adds their edges and buffers, and returns the bytes
 * that the container has allocated apart from itself, as its __sizeof__ counts them.
 */
#pragma once

#include "heap/walk/types.h"

uint64_t read_list(struct walk *walk, uint64_t list);
uint64_t read_dict(struct walk *walk, uint64_t dict);
uint64_t read_ordered_dict(struct walk *walk, uint64_t dict);
uint64_t read_set(struct walk *walk, uint64_t set);
uint64_t read_deque(struct walk *walk, uint64_t deque);
uint64_t read_array(struct walk *walk, uint64_t array);
uint64_t read_ndarray(struct walk *walk, uint64_t array);

/* An entry of an lru_cache that has a `maxsize`. */
void read_cache_link(struct walk *walk, uint64_t link);

/* The attributes of an instance whose type has a managed dict, from 3.11. */
void read_managed_attributes(struct walk *walk, uint64_t object, struct heap_type *type);

/* The bytes of the keys that the instances of a heap type share. */
uint64_t shared_keys_size(struct walk *walk, uint64_t type);
