/* pyweft's side of native tracing: the plans that it has made, and the rules that have matched. */
#pragma once

#include "symbols/search/debug_search.h"
#include "symbols/symbol_table.h"
#include "trace/native/enums.h"
#include "trace/state.h"

/* One plan serves every process that loads the module. */
struct planned_module {
    struct module *module;
    bool is_program;
    struct buffer plan; /* empty if nothing in it is traced */
    struct capture_patches counts;
    uint32_t takers; /* processes that have not failed to apply it */

    struct symbol_table targets; /* of pointers: functions and variables. Loaded when needed */
    bool has_targets;
};

struct native_tracer {
    struct trace_session *session;
    const struct native_rules *rules;
    bool *rule_has_matched;
    struct debug_search search;
    VECTOR(struct planned_module *) modules; /* by number, less 1 */
    struct enum_table enums;
};

struct native_tracer *native_tracer_create(struct trace_session *session);

/* Accepts NULL. */
void native_tracer_destroy(struct native_tracer *tracer);

/* The flags that -A and -R give a function of Python's, which has no use for their specs. */
uint16_t native_tracer_value_flags(struct native_tracer *tracer, const char *name,
                                   const char *path);

/* At the end. Warns of each of -P, -U, -A and -R that has matched nothing. False if there was none.
 */
bool native_tracer_check_rules(struct native_tracer *tracer);

/* NULL if `number` is not one. */
static inline struct planned_module *native_tracer_module(const struct native_tracer *tracer,
                                                          uint32_t number)
{
    return number - 1 < tracer->modules.size ? tracer->modules.data[number - 1] : NULL;
}
