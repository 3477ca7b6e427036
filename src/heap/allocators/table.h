#pragma once

#include "heap/allocators/allocator.h"

static const struct allocator *const allocators[ALLOCATOR_COUNT] = {
    [ALLOCATOR_PYMALLOC] = &pymalloc_allocator,
    [ALLOCATOR_MIMALLOC] = &mimalloc_allocator,
    [ALLOCATOR_GLIBC] = &glibc_allocator,
};
