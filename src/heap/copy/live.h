#pragma once

#include "heap/copy/source.h"

/* Holds every thread of the process while its private memory is copied, and no longer. */
struct error *source_copy_process(struct heap_source *source, pid_t id, struct heap_facts *facts)
    must_check;
