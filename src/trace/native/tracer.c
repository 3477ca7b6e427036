#include "trace/native/tracer.h"

#include "unwind/location.h"

struct native_tracer *native_tracer_create(struct trace_session *session)
{
    struct native_tracer *tracer = xcalloc(1, sizeof *tracer);
    tracer->session = session;
    tracer->rules = &session->options->native;
    tracer->rule_has_matched = xcalloc(tracer->rules->list.size + 1, sizeof(bool));
    debug_search_init(&tracer->search, session->options->debug_directories);
    return tracer;
}

void native_tracer_destroy(struct native_tracer *tracer)
{
    if (!tracer)
        return;
    vector_for_each(planned, &tracer->modules) {
        symbol_table_deinit(&(*planned)->targets);
        buffer_deinit(&(*planned)->plan);
        free(*planned);
    }
    vector_deinit(&tracer->modules);
    enum_table_deinit(&tracer->enums);
    debug_search_deinit(&tracer->search);
    free(tracer->rule_has_matched);
    free(tracer);
}

uint16_t native_tracer_value_flags(struct native_tracer *tracer, const char *name, const char *path)
{
    uint16_t flags = 0;
    for (size_t i = 0; i < tracer->rules->list.size; i++) {
        const struct native_rule *rule = &tracer->rules->list.data[i];
        if ((rule->kind != RULE_ARGUMENTS && rule->kind != RULE_RESULT) ||
            !call_pattern_matches(&rule->pattern, name, path))
            continue;
        flags |= rule->kind == RULE_ARGUMENTS ? FUNCTION_ARGUMENTS : FUNCTION_RESULT;
        tracer->rule_has_matched[i] = true;
    }
    return flags;
}

static const char *advice_for(const struct native_rule *rule)
{
    if (rule->kind != RULE_PATCH)
        return rule->kind == RULE_UNPATCH ? "no function that would have been traced"
                                          : "no traced function; a native one needs -P as well";
    if (rule->pattern.module)
        return "no function; check the module's name, and that it has symbols";
    return rule->is_one_name ? "no function; it may have been inlined, or its module stripped"
                             : "no function of the program or of libpython; name a library with "
                               "PATTERN@MODULE, and give --debug-dir for a stripped one";
}

/* After a -P a capture has counts, if only of zero. */
static void write_empty_counts(struct native_tracer *tracer)
{
    vector_for_each(planned, &tracer->modules) {
        if ((*planned)->counts.patchable)
            return;
    }
    if (!tracer->modules.size || !native_rules_have(tracer->rules, RULE_PATCH))
        return;
    struct capture_writer *writer = tracer->session->writer;
    struct capture_patches none = {.module =
                                       location_module_id(tracer->modules.data[0]->module, writer)};
    capture_set_patches(writer, &none);
}

bool native_tracer_check_rules(struct native_tracer *tracer)
{
    bool has_warned = false;
    write_empty_counts(tracer);
    for (size_t i = 0; i < tracer->rules->list.size; i++) {
        const struct native_rule *rule = &tracer->rules->list.data[i];
        if (tracer->rule_has_matched[i])
            continue;
        trace_warn(tracer->session, "-%c '%s' matched %s", rule->kind, rule->text,
                   advice_for(rule));
        has_warned = true;
    }
    return has_warned;
}
