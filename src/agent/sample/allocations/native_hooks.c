#include "agent/sample/allocations/native_hooks.h"

#include <gnu/libc-version.h>

#include "agent/sample/allocations/python_hooks.h"
#include "agent/sample/allocations/redirect.h"
#include "agent/sample/allocations/sampling.h"

/*
 * Functions of one shape share the source of their hook, which passes on three arguments whether
 * or not there are so many. The last column is the size, in terms of those.
 */
#define BASIC_FUNCTIONS(X)                                                                         \
    X(malloc, SIZED, a)                                                                            \
    X(free, FREEING, )                                                                             \
    X(calloc, SIZED, array_size(a, b))                                                             \
    X(realloc, RESIZING, b)                                                                        \
    X(memalign, SIZED, b)                                                                          \
    X(aligned_alloc, SIZED, b)                                                                     \
    X(valloc, SIZED, a)                                                                            \
    X(pvalloc, SIZED, a)                                                                           \
    X(free_sized, FREEING, )                                                                       \
    X(free_aligned_sized, FREEING, )

/* Those of libc and libstdc++ call the basic ones, but those of jemalloc or tcmalloc do not. */
#define REPLACED_FUNCTIONS(X)                                                                      \
    X(reallocarray, RESIZING, array_size(b, c))                                                    \
    X(mallocx, SIZED, a)                                                                           \
    X(rallocx, RESIZING, b)                                                                        \
    X(dallocx, FREEING, )                                                                          \
    X(sdallocx, FREEING, )                                                                         \
    CXX_OPERATORS(X, _Znwm, _ZdlPv)                                                                \
    CXX_OPERATORS(X, _Znam, _ZdaPv)

#define CXX_OPERATORS(X, new, delete)                                                              \
    X(new, THROWING, a)                                                                            \
    X(new##RKSt9nothrow_t, SIZED, a)                                                               \
    X(new##St11align_val_t, THROWING, a)                                                           \
    X(new##St11align_val_tRKSt9nothrow_t, SIZED, a)                                                \
    X(delete, FREEING, )                                                                           \
    X(delete##m, FREEING, )                                                                        \
    X(delete##RKSt9nothrow_t, FREEING, )                                                           \
    X(delete##St11align_val_t, FREEING, )                                                          \
    X(delete##mSt11align_val_t, FREEING, )                                                         \
    X(delete##St11align_val_tRKSt9nothrow_t, FREEING, )

#define OTHER_FUNCTIONS(X)                                                                         \
    X(posix_memalign, , ) X(mmap, , ) X(mmap64, , ) X(munmap, , ) X(mremap, , )
#define ALL_FUNCTIONS(X) BASIC_FUNCTIONS(X) OTHER_FUNCTIONS(X) REPLACED_FUNCTIONS(X)

#define AS_INDEX(name, shape, size) INDEX_##name,
#define AS_DEFINITION(symbol, shape, size) {.name = #symbol},
#define AS_HOOK(name, shape, size) hook_##name,
#define DEFINE_HOOK(name, shape, size) shape(name, size)

enum {
    ALL_FUNCTIONS(AS_INDEX) FUNCTION_COUNT
};

static struct definition definitions[] = {ALL_FUNCTIONS(AS_DEFINITION)};

#define NEXT(name) ((void *(*)(size_t, size_t, size_t))definitions[INDEX_##name].function)

#define SIZED(name, size)                                                                          \
    static __attribute__((noinline)) void *sample_##name(size_t a, size_t b, size_t c)             \
    {                                                                                              \
        allocation_begin();                                                                        \
        return allocation_end(NEXT(name)(a, b, c), size);                                          \
    }                                                                                              \
    static void *hook_##name(size_t a, size_t b, size_t c)                                         \
    {                                                                                              \
        return allocation_passes(size) ? NEXT(name)(a, b, c) : sample_##name(a, b, c);             \
    }

/* An exception would pass between allocation_begin and its end. */
#define THROWING(name, size)                                                                       \
    static void *hook_##name(size_t a, size_t b, size_t c)                                         \
    {                                                                                              \
        if (allocation_passes(size))                                                               \
            return NEXT(name)(a, b, c);                                                            \
        void *block = NEXT(name)(a, b, c);                                                         \
        allocation_begin();                                                                        \
        return allocation_end(block, size);                                                        \
    }

/* It counts as a free, and as a new block of the full size. */
#define RESIZING(name, size)                                                                       \
    static void *hook_##name(size_t a, size_t b, size_t c)                                         \
    {                                                                                              \
        allocation_forget((void *)a);                                                              \
        allocation_begin();                                                                        \
        return allocation_end(NEXT(name)(a, b, c), size);                                          \
    }

#define FREEING(name, size)                                                                        \
    static __attribute__((noinline)) void *forget_##name(size_t a, size_t b, size_t c)             \
    {                                                                                              \
        blocks_remove((void *)a);                                                                  \
        return NEXT(name)(a, b, c);                                                                \
    }                                                                                              \
    static void *hook_##name(size_t a, size_t b, size_t c)                                         \
    {                                                                                              \
        return block_may_be_sampled((void *)a) ? forget_##name(a, b, c) : NEXT(name)(a, b, c);     \
    }

BASIC_FUNCTIONS(DEFINE_HOOK)
REPLACED_FUNCTIONS(DEFINE_HOOK)

static int hook_posix_memalign(void **block, size_t alignment, size_t size)
{
    int (*next)(void **, size_t, size_t) = definitions[INDEX_posix_memalign].function;
    allocation_begin();
    int errnum = next(block, alignment, size);
    allocation_end(errnum ? NULL : *block, size);
    return errnum;
}

/* What an allocator maps is counted as it is handed out. */
static bool is_allocator(const void *caller)
{
    return definition_is_beside(&definitions[INDEX_malloc], caller) || python_hooks_cover(caller);
}

static void *count_mapping(void *start, size_t size)
{
    if (start != MAP_FAILED && !allocation_passes(size))
        allocation_sample(start, size, true);
    return start;
}

/* Files and mere reservations of addresses are not allocations. */
static void *hook_mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    __typeof__(&mmap) next = definitions[INDEX_mmap].function;
    bool counts = (flags & (MAP_ANONYMOUS | MAP_NORESERVE)) == MAP_ANONYMOUS &&
                  (protection & PROT_WRITE) &&
                  ((flags & MAP_SHARED) || !is_allocator(__builtin_return_address(0)));
    if (flags & MAP_FIXED)
        blocks_unmap(wanted, size);
    if (!counts)
        return next(wanted, size, protection, flags, fd, offset);
    return count_mapping(next(wanted, size, protection, flags, fd, offset), size);
}

#define hook_mmap64 hook_mmap

static int hook_munmap(void *start, size_t size)
{
    __typeof__(&munmap) next = definitions[INDEX_munmap].function;
    blocks_unmap(start, size);
    return next(start, size);
}

/* The last argument is optional, which makes no difference to how it is passed. */
static void *hook_mremap(void *start, size_t size, size_t new_size, int flags, void *wanted)
{
    __typeof__(&mremap) next = definitions[INDEX_mremap].function;
    if (flags & MREMAP_FIXED)
        blocks_unmap(wanted, new_size);
    bool was_sampled = blocks_unmap(start, size);
    void *moved = next(start, size, new_size, flags, wanted);
    return was_sampled ? count_mapping(moved, new_size) : moved;
}

void native_hooks_install(void)
{
    static void *hooks[] = {ALL_FUNCTIONS(AS_HOOK)};
    static bool has_searched;
    if (!has_searched) {
        has_searched = true;
        definitions_find(definitions, FUNCTION_COUNT);
        const struct definition *allocator = &definitions[INDEX_malloc];
        bool is_libc = definition_is_beside(allocator, (const void *)gnu_get_libc_version);
        /* Without its frees, every block would look like a leak. */
        bool has_free = definition_is_beside(allocator, definitions[INDEX_free].function);
        for (size_t i = 0; i < FUNCTION_COUNT; i++) {
            bool is_own = has_free && definition_is_beside(allocator, definitions[i].function);
            bool maps = i >= INDEX_mmap && i <= INDEX_mremap;
            if (maps ? !definitions[i].function : !is_own || (is_libc && i >= INDEX_reallocarray))
                hooks[i] = NULL;
        }
    }
    redirect(definitions, hooks, FUNCTION_COUNT);
}
