/* musl, the C library of Alpine, is built with neither unwind tables nor frame pointers. */
#pragma once

#include "unwind/rule.h"

/* Works out the rule from musl's instructions. Where it cannot, `rule` stays RULE_NONE. */
void musl_supply_rule(const struct elf_file *file, uint64_t address, struct rule *rule);
