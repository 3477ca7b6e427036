#include "agent/python/patterns.h"

#include "abi/trace/call_pattern.h"

static struct rule {
    struct call_pattern pattern;
    uint16_t mark;
} * rules;
static size_t rule_count;

bool patterns_compile(void)
{
    const char *list = agent.control->patterns;
    size_t count = 0;
    for (size_t i = 0; i < rule_count; i++) /* of an earlier trace */
        call_pattern_deinit(&rules[i].pattern);
    agent_unmap(rules, rule_count * sizeof *rules);
    rules = NULL;
    rule_count = 0;
    for (const char *item = list; *item; item += strlen(item) + 1)
        count++;
    if (!count)
        return true;
    if (!(rules = agent_map(count * sizeof *rules)))
        return false;
    enum pattern_syntax syntax = agent.settings.options & TRACE_GLOBS ? SYNTAX_GLOB : SYNTAX_REGEX;
    for (const char *item = list; rule_count < count; item += strlen(item) + 1) {
        rules[rule_count].mark = (uint8_t)*item;
        if (!call_pattern_init(&rules[rule_count++].pattern, item + 1, syntax))
            return false;
    }
    return true;
}

uint16_t patterns_marks(const char *name, const char *file)
{
    uint16_t marks = 0;
    for (size_t i = 0; i < rule_count; i++) {
        if (!(marks & rules[i].mark) && call_pattern_matches(&rules[i].pattern, name, file))
            marks |= rules[i].mark;
    }
    return marks;
}
