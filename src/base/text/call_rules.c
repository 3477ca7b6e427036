#include "base/text/call_rules.h"

#include "base/alloc.h"

const char *const pattern_syntax_names[] = {[SYNTAX_REGEX] = "regex", [SYNTAX_GLOB] = "glob", NULL};

void call_rules_deinit(struct call_rules *rules)
{
    vector_for_each(rule, &rules->list) {
        free(rule->text);
        call_pattern_deinit(&rule->pattern);
    }
    vector_deinit(&rules->list);
}

void call_rules_add(struct call_rules *rules, enum call_mark mark, const char *text)
{
    rules->filter.marks |= mark;
    do {
        int size = (int)strcspn(text, ";");
        vector_push(&rules->list,
                    (struct call_rule){.text = xasprintf("%.*s", size, text), .mark = mark});
        text += size;
    } while (*text++);
}

struct error *call_pattern_compile(const char *text, enum pattern_syntax syntax,
                                   struct call_pattern *pattern)
{
    if (call_pattern_init(pattern, text, syntax))
        return NULL;
    if (!*text || (pattern->module && !*pattern->module)) {
        return error_cure(error_new("'%s' is not a pattern", text),
                          "write PATTERN, PATTERN@MODULE or @MODULE");
    }
    return error_cure(error_new("'%s' is not a regular expression", pattern->name),
                      "put a backslash before special characters, or use --match glob");
}

struct error *call_rules_compile(struct call_rules *rules)
{
    vector_for_each(rule, &rules->list)
        TRY(call_pattern_compile(rule->text, rules->syntax, &rule->pattern));
    return NULL;
}

uint32_t call_rules_marks(const struct call_rules *rules, const char *name, const char *path)
{
    uint32_t marks = 0;
    vector_for_each(rule, &rules->list) {
        if (call_pattern_matches(&rule->pattern, name, path))
            marks |= rule->mark;
    }
    return marks;
}

char call_mark_flag(enum call_mark mark)
{
    return "FNCH"[__builtin_ctz(mark)];
}
