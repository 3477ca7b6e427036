/* Dictionaries, and what is kept in them: attributes and modules. See object.h. */
#pragma once

#include "cpython/object.h"

/* Appends up to `limit` items of a dict, each as its key and then its value. */
bool dict_read_items(const struct objects *objects, uint64_t dict, size_t limit,
                     object_list *pairs);

/* The value for a str key. It takes time in proportion to the dict's size. */
uint64_t dict_find(const struct objects *objects, uint64_t dict, const char *key);

/* From the `__dict__` of an instance or a module, whether that has been made yet or not. */
uint64_t object_attribute(const struct objects *objects, uint64_t object, const char *name);

/* The address of an attribute that its class or a base lists in `__slots__`, or 0. Only for the
 * host's word size. */
uint64_t object_slot(const struct objects *objects, uint64_t object, const char *name);

/* From `sys.modules` of a PyInterpreterState. */
uint64_t interpreter_module(const struct objects *objects, uint64_t interpreter, const char *name);
