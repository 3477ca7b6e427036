#include "agent/python/providers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/ring.h"

/* CPython's documented USDT probes, with its names and arguments. The kernel sets the semaphores.
 */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE(name)                                                                            \
    volatile unsigned short python_##name##_semaphore __attribute__((section(".probes"), used))

SEMAPHORE(function__entry);
SEMAPHORE(function__return);
SEMAPHORE(line);
SEMAPHORE(gc__start);
SEMAPHORE(gc__done);
SEMAPHORE(import__find__load__start);
SEMAPHORE(import__find__load__done);
SEMAPHORE(audit);

static uint32_t usdt_enabled(void)
{
    return (python_function__entry_semaphore ? PYTHON_FUNCTION_ENTRY : 0) |
           (python_function__return_semaphore ? PYTHON_FUNCTION_RETURN : 0) |
           (python_line_semaphore ? PYTHON_LINE : 0) |
           (python_gc__start_semaphore ? PYTHON_GC_START : 0) |
           (python_gc__done_semaphore ? PYTHON_GC_DONE : 0) |
           (python_import__find__load__start_semaphore ? PYTHON_IMPORT_START : 0) |
           (python_import__find__load__done_semaphore ? PYTHON_IMPORT_DONE : 0) |
           (python_audit_semaphore ? PYTHON_AUDIT : 0);
}

static __attribute__((noinline)) void usdt_fire(const struct probe_firing *firing)
{
    const char *file = firing->file, *name = firing->name;
    long count = firing->number;
    int number = (int)count;
    void *object = firing->object;
    /* Some consumers can read an argument only from a register. */
    __asm__("" : "+r"(file), "+r"(name), "+r"(count), "+r"(number), "+r"(object));
    switch (firing->event) {
    case PYTHON_FUNCTION_ENTRY:
        STAP_PROBE3(python, function__entry, file, name, number);
        break;
    case PYTHON_FUNCTION_RETURN:
        STAP_PROBE3(python, function__return, file, name, number);
        break;
    case PYTHON_LINE:
        STAP_PROBE3(python, line, file, name, number);
        break;
    case PYTHON_GC_START:
        STAP_PROBE1(python, gc__start, number);
        break;
    case PYTHON_GC_DONE:
        STAP_PROBE1(python, gc__done, count);
        break;
    case PYTHON_IMPORT_START:
        STAP_PROBE1(python, import__find__load__start, name);
        break;
    case PYTHON_IMPORT_DONE:
        STAP_PROBE2(python, import__find__load__done, name, number);
        break;
    case PYTHON_AUDIT:
        STAP_PROBE2(python, audit, name, object);
        break;
    default:
        break;
    }
}

static const struct probe_provider usdt_provider = {usdt_enabled, usdt_fire};
static const struct probe_provider *providers[2];
static size_t provider_count;

void providers_fire(const struct probe_firing *firing)
{
    for (size_t i = 0; i < provider_count; i++)
        providers[i]->fire(firing);
}

uint32_t providers_enabled_events(void)
{
    uint32_t events = 0;
    for (size_t i = 0; i < provider_count; i++)
        events |= providers[i]->enabled();
    return events;
}

/* It lies beside the agent, and is the only thing that needs liblttng-ust. */
static void add_lttng(struct agent_thread *thread)
{
    Dl_info info;
    char path[PATH_MAX + sizeof LTTNG_LIBRARY_NAME], note[1024];
    void *library = NULL;
    if (dladdr(providers, &info) && realpath(info.dli_fname, path)) {
        memcpy(strrchr(path, '/') + 1, LTTNG_LIBRARY_NAME, sizeof LTTNG_LIBRARY_NAME);
        library = dlopen(path, RTLD_NOW);
    }
    if (library && (providers[provider_count] = dlsym(library, LTTNG_PROVIDER_SYMBOL))) {
        provider_count++;
        return;
    }
    const char *reason = dlerror();
    snprintf(note, sizeof note, "there are no LTTng tracepoints: %s; install liblttng-ust 2.13",
             reason ? reason : "the agent's directory is gone");
    agent_note(thread, note);
}

bool providers_load(struct agent_thread *thread)
{
    provider_count = 0;
    if (agent.settings.options & TRACE_USDT)
        providers[provider_count++] = &usdt_provider;
    if (agent.settings.options & TRACE_LTTNG)
        add_lttng(thread);
    return provider_count;
}
