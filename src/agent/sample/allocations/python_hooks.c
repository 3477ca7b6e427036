#include "agent/sample/allocations/python_hooks.h"

#include "agent/sample/allocations/redirect.h"
#include "agent/sample/allocations/sampling.h"

enum {
    /* pymalloc and mimalloc serve these by themselves. */
    SMALL_OBJECT_LIMIT = 512
};

/* PyMemAllocatorDomain and PyMemAllocatorEx, which are the same in every version. */
enum domain_number {
    RAW,
    MEM,
    OBJECT,
    DOMAIN_COUNT,
};

struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

static struct domain {
    struct allocator next;
    size_t direct_size; /* a smaller block does not come from malloc, so no hook is below */
    bool is_hooked;
    void *below_next; /* if `next` is tracemalloc, the malloc that it puts back when it stops */
} domains[DOMAIN_COUNT];

enum {
    GET_ALLOCATOR,
    SET_ALLOCATOR,
    IS_INITIALIZED,
    IS_FINALIZING,
    IS_FINALIZING_BEFORE_3_13,
    FUNCTION_COUNT,
};

static struct definition api[FUNCTION_COUNT] = {
    {.name = "PyMem_GetAllocator"}, {.name = "PyMem_SetAllocator"}, {.name = "Py_IsInitialized"},
    {.name = "Py_IsFinalizing"},    {.name = "_Py_IsFinalizing"},
};

static bool has_been_finalized;

static __attribute__((noinline)) void *nested_malloc(void *context, size_t size,
                                                     const struct domain *domain)
{
    allocation_begin();
    return allocation_end(domain->next.malloc(context, size), size);
}

static __attribute__((noinline)) void *nested_calloc(void *context, size_t count, size_t size,
                                                     const struct domain *domain)
{
    allocation_begin();
    return allocation_end(domain->next.calloc(context, count, size), array_size(count, size));
}

static __attribute__((noinline)) void forget_and_free(void *context, void *block,
                                                      const struct domain *domain)
{
    blocks_remove(block);
    domain->next.free(context, block);
}

static inline bool passes_directly(const struct domain *domain, size_t size)
{
    return __builtin_expect(size < domain->direct_size, 1) && allocation_counts_down(size);
}

/*
 * The hooks keep the context of what they wrap. PyMem_SetAllocator copies five words while other
 * threads allocate, and so any mix of old and new words works.
 */
#define DEFINE_HOOKS(name, domain)                                                                 \
    static void *name##_malloc(void *context, size_t size)                                         \
    {                                                                                              \
        return passes_directly(domain, size) ? (domain)->next.malloc(context, size)                \
                                             : nested_malloc(context, size, domain);               \
    }                                                                                              \
    static void *name##_calloc(void *context, size_t count, size_t size)                           \
    {                                                                                              \
        return passes_directly(domain, array_size(count, size))                                    \
                   ? (domain)->next.calloc(context, count, size)                                   \
                   : nested_calloc(context, count, size, domain);                                  \
    }                                                                                              \
    static void *name##_realloc(void *context, void *block, size_t size)                           \
    {                                                                                              \
        allocation_forget(block);                                                                  \
        allocation_begin();                                                                        \
        return allocation_end((domain)->next.realloc(context, block, size), size);                 \
    }                                                                                              \
    static void name##_free(void *context, void *block)                                            \
    {                                                                                              \
        if (block_may_be_sampled(block))                                                           \
            forget_and_free(context, block, domain);                                               \
        else                                                                                       \
            (domain)->next.free(context, block);                                                   \
    }

DEFINE_HOOKS(hook_raw, &domains[RAW])
DEFINE_HOOKS(hook_mem, &domains[MEM])
DEFINE_HOOKS(hook_object, &domains[OBJECT])

static const struct allocator hooks[DOMAIN_COUNT] = {
    {NULL, hook_raw_malloc, hook_raw_calloc, hook_raw_realloc, hook_raw_free},
    {NULL, hook_mem_malloc, hook_mem_calloc, hook_mem_realloc, hook_mem_free},
    {NULL, hook_object_malloc, hook_object_calloc, hook_object_realloc, hook_object_free},
};

static struct allocator get_allocator(enum domain_number number)
{
    struct allocator allocator;
    ((void (*)(int, struct allocator *))api[GET_ALLOCATOR].function)(number, &allocator);
    return allocator;
}

static void set_allocator(enum domain_number number, struct allocator *allocator)
{
    ((void (*)(int, struct allocator *))api[SET_ALLOCATOR].function)(number, allocator);
}

void python_hooks_find(void)
{
    if (blocks_are_frozen)
        return;
    definitions_find(api, FUNCTION_COUNT);
    void *is_finalizing =
        api[api[IS_FINALIZING].function ? IS_FINALIZING : IS_FINALIZING_BEFORE_3_13].function;
    if (api[GET_ALLOCATOR].function && api[SET_ALLOCATOR].function && api[IS_INITIALIZED].function)
        __atomic_store_n(&blocks_are_frozen, is_finalizing, __ATOMIC_RELEASE);
}

bool python_hooks_cover(const void *caller)
{
    return definition_is_beside(&api[GET_ALLOCATOR], caller);
}

enum python_state python_hooks_state(void)
{
    if (!__atomic_load_n(&blocks_are_frozen, __ATOMIC_ACQUIRE))
        return PYTHON_ABSENT;
    if (!blocks_are_frozen())
        return domains[OBJECT].is_hooked ? PYTHON_HOOKED : PYTHON_STARTING;
    has_been_finalized = true;
    return PYTHON_FINALIZING;
}

/* A hook has a context, and a plain allocator has none. */
bool python_hooks_need_care(void)
{
    enum python_state state = python_hooks_state();
    if (state == PYTHON_ABSENT || state == PYTHON_FINALIZING)
        return false;
    return (state == PYTHON_STARTING || domains[OBJECT].next.context || has_been_finalized) &&
           ((int (*)(void))api[IS_INITIALIZED].function)();
}

/* The context of tracemalloc's hooks is the allocator that they wrap. Any other is just as safe. */
static void *malloc_below(const struct allocator *allocator)
{
    struct allocator below = {0};
    struct iovec local = {&below, sizeof below}, remote = {allocator->context, sizeof below};
    long tid = kernel_call(gettid);
    kernel_call(process_vm_readv, tid, &local, 1, &remote, 1);
    return below.malloc;
}

static void hook_domain(enum domain_number number, struct allocator current)
{
    struct domain *domain = &domains[number];
    bool is_direct = number != RAW && !current.context &&
                     current.malloc != domains[RAW].next.malloc &&
                     python_hooks_cover(current.malloc);
    domain->direct_size = is_direct ? SMALL_OBJECT_LIMIT + 1 : 0;
    domain->next = current;
    domain->below_next = malloc_below(&current);
    struct allocator own = hooks[number];
    own.context = current.context;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    set_allocator(number, &own);
    domain->is_hooked = true;
}

/* What is there now is no hook on top of the agent's, if it was below that. */
static bool is_dropped(const struct domain *domain, const struct allocator *current)
{
    return current->malloc == domain->next.malloc || (void *)current->malloc == domain->below_next;
}

void python_hooks_install(void)
{
    if (!python_hooks_need_care())
        return;
    bool has_missed_frees = has_been_finalized;
    has_been_finalized = false;
    for (enum domain_number number = RAW; number < DOMAIN_COUNT; number++) {
        struct allocator current = get_allocator(number);
        if (domains[number].is_hooked && !is_dropped(&domains[number], &current))
            continue;
        has_missed_frees |= domains[number].is_hooked;
        hook_domain(number, current);
    }
    if (has_missed_frees)
        blocks_doubt();
}

void python_hooks_remove(void)
{
    for (enum domain_number number = RAW; number < DOMAIN_COUNT; number++) {
        struct domain *domain = &domains[number];
        if (!domain->is_hooked)
            continue;
        struct allocator current = get_allocator(number);
        if (current.malloc == hooks[number].malloc)
            set_allocator(number, &domain->next);
        domain->is_hooked = current.malloc != hooks[number].malloc && !is_dropped(domain, &current);
    }
}

void python_hooks_hide(bool is_hidden)
{
    struct allocator current = get_allocator(OBJECT);
    if (!domains[OBJECT].is_hooked || current.free != hooks[OBJECT].free)
        return;
    current.malloc = is_hidden ? domains[OBJECT].next.malloc : hooks[OBJECT].malloc;
    set_allocator(OBJECT, &current);
}
