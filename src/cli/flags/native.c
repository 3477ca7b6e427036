#include "cli/flags/native.h"

static struct error *option_rule(const struct cli_option *option, const char *text, void *field)
{
    native_rules_add(field, (enum native_rule_kind)option->letter, text);
    return NULL;
}

const struct cli_option native_flags[] = {
    {"patch", RULE_PATCH, "PATTERN",
     "Trace these native functions; a wildcard without @MODULE covers the program and libpython",
     .parse = option_rule},
    {"unpatch", RULE_UNPATCH, "PATTERN",
     "Leave these alone; the last of -P and -U to match decides", .parse = option_rule},
    {"argument", RULE_ARGUMENTS, "SPEC",
     "Record arguments: PATTERN to follow DWARF, or such as open@arg1/s,arg2/x32",
     .parse = option_rule},
    {"retval", RULE_RESULT, "SPEC",
     "Record results: PATTERN to follow DWARF, or such as open@retval/i32", .parse = option_rule},
    {0},
};
