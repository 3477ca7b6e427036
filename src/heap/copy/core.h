#pragma once

#include "heap/copy/source.h"

struct error *source_copy_core(struct heap_source *source, const char *path,
                               struct heap_facts *facts) must_check;
