/* -P, -U, -A and -R as the user gave them. Zeroed rules are empty. */
#pragma once

#include "base/text/call_rules.h"
#include "trace/native/value_syntax.h"

/* Each is the letter of its flag. */
enum native_rule_kind {
    RULE_PATCH = 'P',
    RULE_UNPATCH = 'U',
    RULE_ARGUMENTS = 'A',
    RULE_RESULT = 'R',
};

struct native_rule {
    enum native_rule_kind kind;
    char *text;

    /* Set by native_rules_compile. */
    struct call_pattern pattern;
    bool is_one_name;         /* the pattern has no wildcard */
    struct value_list values; /* empty if they are to come from DWARF */
};

struct native_rules {
    VECTOR(struct native_rule) list;
};

void native_rules_deinit(struct native_rules *rules);

/* `text` may hold several, with semicolons between them. */
void native_rules_add(struct native_rules *rules, enum native_rule_kind kind, const char *text);

struct error *native_rules_compile(struct native_rules *rules, enum pattern_syntax syntax)
    must_check;

bool native_rules_have(const struct native_rules *rules, enum native_rule_kind kind);
