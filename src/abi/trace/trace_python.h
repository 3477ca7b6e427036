/* The reply to ASK_INTERPRETER. */
#pragma once

#include "abi/object_layout.h"
#include "abi/python.h"

struct trace_interpreter {
    struct python_layout layout;
    struct object_layout objects;
};
