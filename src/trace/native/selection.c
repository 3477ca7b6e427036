#include "trace/native/selection.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "symbols/names/demangle.h"

bool rule_patches_in(const struct native_rule *rule, const char *path, bool is_main)
{
    if (rule->kind != RULE_PATCH)
        return false;
    return rule->pattern.module ? call_pattern_matches_module(&rule->pattern, path)
                                : is_main || rule->is_one_name;
}

static void name_functions(struct selection *selection)
{
    const struct native_binary *binary = selection->binary;
    cleanup(buffer_deinit) struct buffer name = {0};
    for (size_t i = 0; i < binary->functions.size; i++) {
        const struct native_function *function = &binary->functions.data[i];
        if (function->symbol)
            demangle(function->symbol, &name);
        selection->names[i] = function->symbol ? xstrdup(buffer_str(&name).data)
                                               : xasprintf("%s+0x%" PRIx64, path_base(binary->path),
                                                           function->address);
    }
}

/* A mangled name counts only in full: nobody means a wildcard to match its innards. */
static bool matches(const struct native_rule *rule, const char *name, const char *symbol)
{
    return call_pattern_matches_name(&rule->pattern, name) ||
           (symbol && strcmp(rule->pattern.name, symbol) == 0);
}

static uint64_t match_key(size_t rule, size_t function)
{
    return (uint64_t)(rule + 1) << 32 | function;
}

static void apply_rule(struct selection *selection, size_t number)
{
    const struct native_rule *rule = &selection->tracer->rules->list.data[number];
    const struct native_binary *binary = selection->binary;
    cleanup(buffer_deinit) struct buffer alias = {0};
    vector_for_each(symbol, &binary->names.symbols) {
        const struct native_function *function = native_binary_at(binary, symbol->address);
        if (!function || function->is_part || !function->symbol)
            continue;
        size_t index = (size_t)(function - binary->functions.data);
        const char *name = selection->names[index];
        if (strcmp(symbol->name, function->symbol) != 0) {
            demangle(symbol->name, &alias);
            name = buffer_str(&alias).data;
        }
        if (!matches(rule, name, symbol->name))
            continue;
        if (rule->kind == RULE_ARGUMENTS || rule->kind == RULE_RESULT) {
            map_put(&selection->valued, match_key(number, index), true);
            continue;
        }
        if (!rule->is_one_name && native_binary_is_glue(binary, function))
            continue;
        selection->choices[index] = rule->kind == RULE_PATCH ? CHOICE_PATCH : CHOICE_LEAVE;
        selection->tracer->rule_has_matched[number] = true;
    }
}

void selection_init(struct selection *selection, struct native_tracer *tracer,
                    const struct native_binary *binary, bool is_main)
{
    size_t count = binary->functions.size + 1;
    *selection = (struct selection){tracer, binary, xcalloc(count, sizeof(char *)),
                                    .choices = xcalloc(count, 1)};
    name_functions(selection);
    for (size_t i = 0; i < tracer->rules->list.size; i++) {
        const struct native_rule *rule = &tracer->rules->list.data[i];
        if (rule->kind != RULE_PATCH ? call_pattern_matches_module(&rule->pattern, binary->path)
                                     : rule_patches_in(rule, binary->path, is_main))
            apply_rule(selection, i);
    }
}

void selection_deinit(struct selection *selection)
{
    for (size_t i = 0; selection->names && selection->names[i]; i++)
        free(selection->names[i]);
    free(selection->names);
    free(selection->choices);
    map_deinit(&selection->valued);
}

void selection_values(const struct selection *selection, size_t function,
                      struct value_request *request)
{
    struct native_tracer *tracer = selection->tracer;
    bool is_automatic = tracer->session->options->auto_arguments;
    *request =
        (struct value_request){.finds_arguments = is_automatic, .finds_result = is_automatic};
    for (size_t i = 0; i < tracer->rules->list.size; i++) {
        const struct native_rule *rule = &tracer->rules->list.data[i];
        if ((rule->kind != RULE_ARGUMENTS && rule->kind != RULE_RESULT) ||
            !call_pattern_matches_module(&rule->pattern, selection->binary->path) ||
            !(map_get(&selection->valued, match_key(i, function)) ||
              matches(rule, selection->names[function], NULL)))
            continue;
        tracer->rule_has_matched[i] = request->is_by_name = true;
        for (size_t j = 0; j < rule->values.argument_count; j++)
            value_list_add(&request->values, rule->values.arguments[j]);
        if (rule->values.has_result) {
            request->values.result = rule->values.result;
            request->values.has_result = true;
        } else if (!rule->values.argument_count) {
            request->finds_arguments |= rule->kind == RULE_ARGUMENTS;
            request->finds_result |= rule->kind == RULE_RESULT;
        }
    }
    request->finds_arguments &= !request->values.argument_count;
    request->finds_result &= !request->values.has_result;
}
