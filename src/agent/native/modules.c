#include "agent/native/modules.h"

#include "abi/search.h"
#include "agent/ring.h"

enum {
    MODULE_LIMIT = 4096,
    BATCH_SIZE = 64,
    /* Another thread may have just read a pointer into an unloaded module's plan from the cache. */
    RETIRED_COUNT = 32,
};

/* Hooks read these without the lock. An entry's `end` is set last, and cleared first. */
static struct native_module modules[MODULE_LIMIT];
static size_t module_count;

const struct native_module *native_module_at(uintptr_t address)
{
    size_t count = __atomic_load_n(&module_count, __ATOMIC_ACQUIRE);
    for (const struct native_module *module = modules; module < modules + count; module++) {
        if (address < __atomic_load_n(&module->end, __ATOMIC_ACQUIRE) && address >= module->start)
            return module;
    }
    return NULL;
}

const struct hooked_function *native_function_find_slowly(uintptr_t pc)
{
    const struct native_module *module = native_module_at(pc);
    const struct patch_plan *plan =
        module ? __atomic_load_n(&module->plan, __ATOMIC_ACQUIRE) : NULL;
    if (!plan)
        return NULL;
    const struct hooked_function *functions =
        (const void *)((const char *)plan + plan->hooked.offset);
    size_t after = partition_point(i, plan->hooked.count, functions[i].start <= pc);
    if (!after || pc - functions[after - 1].start >= functions[after - 1].size)
        return NULL;
    __atomic_store_n(native_function_cache_entry(pc), &functions[after - 1], __ATOMIC_RELEASE);
    return &functions[after - 1];
}

static void retire(struct native_module *module)
{
    static struct native_module retired[RETIRED_COUNT];
    static size_t next;
    __atomic_store_n(&module->end, 0, __ATOMIC_RELEASE);
    if (module->plan) {
        for (size_t i = 0; i < FUNCTION_CACHE_SIZE; i++) {
            if ((uintptr_t)native_function_cache[i] - (uintptr_t)module->plan < module->plan_size)
                __atomic_store_n(&native_function_cache[i], NULL, __ATOMIC_RELAXED);
        }
        struct native_module *oldest = &retired[next++ % RETIRED_COUNT];
        agent_unmap((void *)oldest->plan, oldest->plan_size);
        *oldest = *module;
    }
    *module = (struct native_module){0};
}

/* One pass over the loader's list. */
struct scan {
    uint32_t serial;
    size_t position, hint;
    size_t count; /* of new modules */
    struct native_module found[BATCH_SIZE];
    struct plan_query queries[BATCH_SIZE];
};

static struct native_module *find_known(struct scan *scan, const struct dl_phdr_info *info)
{
    for (size_t tried = 0; tried < module_count; tried++) {
        struct native_module *module = &modules[scan->hint++ % module_count];
        if (module->segments == info->dlpi_phdr && module->bias == info->dlpi_addr)
            return module;
    }
    return NULL;
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct scan *scan = context;
    bool is_program = scan->position++ == 0;
    struct native_module *known = find_known(scan, info);
    if (known)
        known->last_seen = scan->serial;
    if (known || scan->count == BATCH_SIZE)
        return 0;

    struct native_module module = {
        .segments = info->dlpi_phdr,
        .segment_count = info->dlpi_phnum,
        .bias = info->dlpi_addr,
        .start = UINTPTR_MAX,
    };
    struct plan_query query = {.is_program = is_program};
    for (const ElfW(Phdr) *segment = module.segments;
         segment < module.segments + module.segment_count; segment++) {
        uintptr_t start = module.bias + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type != PT_LOAD)
            continue;
        module.start = start < module.start ? start : module.start;
        module.end = end > module.end ? end : module.end;
        if ((segment->p_flags & PF_X) && !query.code)
            query.code = start;
    }
    scan->found[scan->count] = module;
    scan->queries[scan->count++] = query;
    return 0;
}

static struct native_module *add_module(struct native_module module)
{
    struct native_module *entry = modules;
    while (entry < modules + module_count && entry->segments)
        entry++;
    if (entry == modules + MODULE_LIMIT)
        return NULL;
    uintptr_t end = module.end;
    module.end = 0;
    *entry = module;
    __atomic_store_n(&entry->end, end, __ATOMIC_RELEASE);
    if (entry == modules + module_count)
        __atomic_store_n(&module_count, module_count + 1, __ATOMIC_RELEASE);
    return entry;
}

static bool add_found(struct agent_thread *thread, const struct scan *scan)
{
    struct plan_offer offers[BATCH_SIZE] = {0};
    struct agent_reply reply = agent_ask(thread, (enum trace_request)ASK_PLANS, scan->queries,
                                         scan->count * sizeof *scan->queries);
    if (reply.size == scan->count * sizeof *offers)
        agent_copy(offers, reply.data, reply.size);
    for (size_t i = 0; i < scan->count; i++) {
        struct native_module *module = add_module(scan->found[i]);
        if (!module)
            return false;
        module->number = offers[i].module;
        if (offers[i].size)
            native_apply_plan(thread, module, offers[i].size);
    }
    return true;
}

static struct scan last_scan;

static void scan_modules(void)
{
    last_scan.serial++;
    last_scan.position = last_scan.hint = last_scan.count = 0;
    dl_iterate_phdr(visit_module, &last_scan);
    for (struct native_module *module = modules; module < modules + module_count; module++) {
        if (module->segments && module->last_seen != last_scan.serial)
            retire(module);
    }
}

void native_modules_forget(void)
{
    agent_lock(LOCK_NATIVE);
    scan_modules();
    for (struct native_module *module = modules; module < modules + module_count; module++) {
        if (module->plan)
            native_remove_plan(module);
        if (!module->plan)
            retire(module);
    }
    agent_unlock(LOCK_NATIVE);
}

void native_modules_update(struct agent_thread *thread)
{
    agent_lock(LOCK_NATIVE);
    do {
        scan_modules();
    } while (last_scan.count && add_found(thread, &last_scan) && last_scan.count == BATCH_SIZE);
    agent_unlock(LOCK_NATIVE);
}
