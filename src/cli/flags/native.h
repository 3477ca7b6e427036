/* -P, -U, -A and -R. The table fills a `struct native_rules`, which needs native_rules_deinit. */
#pragma once

#include "cli/command.h"
#include "trace/native/rules.h"

extern const struct cli_option native_flags[];
