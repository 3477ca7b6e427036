/* What the user's rules ask of each function of one module. */
#pragma once

#include "trace/native/binary.h"
#include "trace/native/tracer.h"

enum choice {
    CHOICE_NONE, /* it is traced if its compiler has seen to that */
    CHOICE_PATCH,
    CHOICE_LEAVE,
};

struct selection {
    struct native_tracer *tracer;
    const struct native_binary *binary;
    char **names;      /* by function: demangled, or MODULE+0xOFFSET */
    uint8_t *choices;  /* by function: enum choice */
    struct map valued; /* the -A and -R rules that match a name of a function; see match_key */
};

/*
 * Whether a -P looks in the module. Without @MODULE, a plain name is looked for everywhere, and a
 * wildcard in the program and the interpreter only: those are `is_main`.
 */
bool rule_patches_in(const struct native_rule *rule, const char *path, bool is_main);

/* The last of -P and -U that matches any of a function's names decides. */
void selection_init(struct selection *selection, struct native_tracer *tracer,
                    const struct native_binary *binary, bool is_main);
void selection_deinit(struct selection *selection);

struct value_request {
    struct value_list values; /* those given by hand */
    bool finds_arguments, finds_result;
    bool is_by_name; /* and not just by -a */
};

/* What -a, -A and -R ask of a traced function. */
void selection_values(const struct selection *selection, size_t function,
                      struct value_request *request);
