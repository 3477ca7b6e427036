/* Between the agent and the library that holds its LTTng tracepoints. */
#pragma once

#include "abi/types.h"

#define LTTNG_LIBRARY_NAME "libpyweft-lttng.so"
#define LTTNG_PROVIDER_SYMBOL "pyweft_lttng_provider"

enum python_event {
    PYTHON_FUNCTION_ENTRY = 1 << 0,
    PYTHON_FUNCTION_RETURN = 1 << 1,
    PYTHON_LINE = 1 << 2,
    PYTHON_GC_START = 1 << 3,
    PYTHON_GC_DONE = 1 << 4,
    PYTHON_IMPORT_START = 1 << 5,
    PYTHON_IMPORT_DONE = 1 << 6,
    PYTHON_AUDIT = 1 << 7,
    PYTHON_EXCEPTION = 1 << 8, /* in traces only */

    PYTHON_FUNCTIONS = PYTHON_FUNCTION_ENTRY | PYTHON_FUNCTION_RETURN,
    PYTHON_GC = PYTHON_GC_START | PYTHON_GC_DONE,
    PYTHON_IMPORTS = PYTHON_IMPORT_START | PYTHON_IMPORT_DONE,
};

struct probe_firing {
    enum python_event event;
    const char *file;
    const char *name; /* of the function, the module or the audited event */
    long number;      /* the line, the generation, the objects collected, or whether it was found */
    void *object;     /* the arguments of an audited event */
};

struct probe_provider {
    uint32_t (*enabled)(void); /* the events that a consumer has enabled */
    void (*fire)(const struct probe_firing *firing);
};
