/* The library that the agent loads for `pyweft probes --lttng`. */
#include <lttng/ust-fork.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "abi/trace/trace_probe.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "agent/lttng/tracepoints.h"

#define IF_ENABLED(name, event) (lttng_ust_tracepoint_enabled(cpython, name) ? (event) : 0)

static uint32_t enabled(void)
{
    return IF_ENABLED(function__entry, PYTHON_FUNCTION_ENTRY) |
           IF_ENABLED(function__return, PYTHON_FUNCTION_RETURN) | IF_ENABLED(line, PYTHON_LINE) |
           IF_ENABLED(gc__start, PYTHON_GC_START) | IF_ENABLED(gc__done, PYTHON_GC_DONE) |
           IF_ENABLED(import__find__load__start, PYTHON_IMPORT_START) |
           IF_ENABLED(import__find__load__done, PYTHON_IMPORT_DONE);
}

static void fire(const struct probe_firing *firing)
{
    int number = (int)firing->number;
    switch (firing->event) {
    case PYTHON_FUNCTION_ENTRY:
        lttng_ust_tracepoint(cpython, function__entry, firing->file, firing->name, number);
        break;
    case PYTHON_FUNCTION_RETURN:
        lttng_ust_tracepoint(cpython, function__return, firing->file, firing->name, number);
        break;
    case PYTHON_LINE:
        lttng_ust_tracepoint(cpython, line, firing->file, firing->name, number);
        break;
    case PYTHON_GC_START:
        lttng_ust_tracepoint(cpython, gc__start, number);
        break;
    case PYTHON_GC_DONE:
        lttng_ust_tracepoint(cpython, gc__done, firing->number);
        break;
    case PYTHON_IMPORT_START:
        lttng_ust_tracepoint(cpython, import__find__load__start, firing->name);
        break;
    case PYTHON_IMPORT_DONE:
        lttng_ust_tracepoint(cpython, import__find__load__done, firing->name, number);
        break;
    default:
        break;
    }
}

__attribute__((visibility("default")))
const struct probe_provider pyweft_lttng_provider = {enabled, fire};

static _Thread_local sigset_t mask_at_fork;

static void before_fork(void)
{
    lttng_ust_before_fork(&mask_at_fork);
}

static void in_parent(void)
{
    lttng_ust_after_fork_parent(&mask_at_fork);
}

static void in_child(void)
{
    lttng_ust_after_fork_child(&mask_at_fork);
}

/* This is the work of liblttng-ust-fork.so, so it is left to that where the user preloads it. */
__attribute__((constructor)) static void follow_forks(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    if (!preloaded || !strstr(preloaded, "liblttng-ust-fork"))
        pthread_atfork(before_fork, in_parent, in_child);
}
