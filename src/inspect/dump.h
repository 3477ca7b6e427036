/* `pyweft dump`: takes the stacks of a process or a core, and prints them to standard output. */
#pragma once

#include "analysis/view_options.h"
#include "dump/dump.h"

struct dump_request {
    uint32_t pid;
    const char *core; /* or NULL */
    bool json;
    struct dump_options dump;
    struct view_options view;
};

struct error *dump_print(const struct dump_request *request) must_check;
