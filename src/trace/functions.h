/* The functions of a trace: from the ids in rings to frames, and from names to filter marks. */
#pragma once

#include "trace/state.h"

/*
 * A new id for a native function, with the marks that `name` gives it and no flags. Its frame is
 * written when it is first called. `address` is the module's own. The id is 0 if none is left.
 */
struct trace_function trace_add_function(struct trace_session *session, const char *name,
                                         struct module *module, uint64_t address);

/*
 * Takes a trace_definition from an agent, for `id` or, if that is 0, for a new one. The result's id
 * is 0 if the definition makes no sense.
 */
struct trace_function trace_define_function(struct trace_session *session, pid_t pid, uint32_t id,
                                            struct str definition);

frame_id trace_name_function(struct trace_session *session, uint32_t id);

/* 0 if the id has no definition yet. */
static inline frame_id trace_function_frame(struct trace_session *session, uint32_t id)
{
    if (id < session->functions.size && session->functions.data[id].frame)
        return session->functions.data[id].frame;
    return trace_name_function(session, id);
}

/* Warns of each pattern that no function has matched. */
void trace_check_rules(struct trace_session *session);
