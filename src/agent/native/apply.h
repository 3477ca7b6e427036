/* Changes a module's code. Uses libc. */
#pragma once

#include <link.h>

#include "abi/trace/patch_plan.h"
#include "agent/thread.h"

struct native_module {
    const ElfW(Phdr) * segments; /* NULL in an entry that is free */
    size_t segment_count;
    uintptr_t bias, start, end;
    uint32_t number; /* pyweft's */
    uint32_t last_seen;
    const struct patch_plan *plan; /* or NULL */
    size_t plan_size;
};

enum {
    FUNCTION_CACHE_SIZE = 8192
};

/* Points into the plans, so it is cleared when one is removed. */
extern const struct hooked_function *native_function_cache[FUNCTION_CACHE_SIZE]
    __attribute__((visibility("hidden")));

/*
 * The thread that is attaching, or NULL. It has pyweft stop the others, outside the bytes that
 * change. Any other thread comes here only for code that has not run yet.
 */
extern struct agent_thread *native_attaching;

/* For that thread. The plan stays if its code cannot be cleared of threads. */
void native_remove_plan(struct native_module *module);

/* Fetches the module's plan and carries it out, wholly or not at all. pyweft hears of a failure. */
void native_apply_plan(struct agent_thread *thread, struct native_module *module, size_t size);

/* 0, or an errno; EILSEQ if the code is not what the sites expect. */
int native_write_sites(const struct native_module *module, const struct patch_site *sites,
                       size_t count);
