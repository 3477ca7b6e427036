/* What to tell each build system, so that its output keeps frame pointers. */
#pragma once

#include "audit/share.h"

enum build_system {
    BUILD_COMPILER, /* the bare flags */
    BUILD_SETUPTOOLS,
    BUILD_CMAKE,
    BUILD_MESON,
    BUILD_CARGO,
    BUILD_SYSTEM_COUNT,
};

/* "CMake", and "cmake" for JSON. */
const char *build_system_name(enum build_system system);
const char *build_system_key(enum build_system system);

/* `needs_tables` adds what lets the result be judged. The caller frees it. */
char *cure_for(const struct architecture *arch, enum build_system system, bool needs_tables);
