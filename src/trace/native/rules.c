#include "trace/native/rules.h"

#include "abi/machine.h"
#include "base/cleanup.h"
#include "trace/native/arch.h"

void native_rules_deinit(struct native_rules *rules)
{
    vector_for_each(rule, &rules->list) {
        free(rule->text);
        call_pattern_deinit(&rule->pattern);
    }
    vector_deinit(&rules->list);
}

void native_rules_add(struct native_rules *rules, enum native_rule_kind kind, const char *text)
{
    do {
        int size = (int)strcspn(text, ";");
        vector_push(&rules->list,
                    (struct native_rule){.kind = kind, .text = xasprintf("%.*s", size, text)});
        text += size;
    } while (*text++);
}

static struct error *compile(struct native_rule *rule, enum pattern_syntax syntax)
{
    if (rule->kind == RULE_PATCH && !arch_patches_any_code)
        return error_cure(error_new("ordinary code cannot be patched on " ARCH_NAME),
                          "build it with -fpatchable-function-entry=1, -pg or "
                          "-finstrument-functions, and choose functions with -F and -U");
    auto_free char *pattern = xstrdup(rule->text);
    char *at = strrchr(pattern, '@');
    if (at && (rule->kind == RULE_ARGUMENTS || rule->kind == RULE_RESULT)) {
        *at = '\0';
        if (at[1] || !strchr(pattern, '@'))
            TRY(value_syntax_parse(at + 1, rule->kind == RULE_RESULT, &rule->values));
    }
    TRY(call_pattern_compile(pattern, syntax, &rule->pattern));
    const char *name = rule->pattern.name;
    rule->is_one_name =
        *name && !rule->pattern.is_regex && !(rule->pattern.is_glob && strpbrk(name, "*?["));
    return NULL;
}

struct error *native_rules_compile(struct native_rules *rules, enum pattern_syntax syntax)
{
    vector_for_each(rule, &rules->list) {
        struct error *error = compile(rule, syntax);
        if (error)
            return error_wrap(error, "-%c '%s'", rule->kind, rule->text);
    }
    return NULL;
}

bool native_rules_have(const struct native_rules *rules, enum native_rule_kind kind)
{
    vector_for_each(rule, &rules->list) {
        if (rule->kind == kind)
            return true;
    }
    return false;
}
