/*
 * Goes on with a recording in a new capture. The ids that the registry and its slots hold are
 * carried over or forgotten, and so is all that only the past needed: that keeps an endless
 * recording's memory flat.
 */
#pragma once

#include "process/registry.h"

/*
 * Call it right after a flush. Finishes the capture in `old_fd`, and begins one in `new_fd` at the
 * same instant. In between, `finished` is called, while the modules still have their old ids.
 */
struct error *rotate_capture(struct registry *registry, int old_fd, int new_fd, uint64_t now_ns,
                             void (*finished)(void *context), void *context) must_check;
