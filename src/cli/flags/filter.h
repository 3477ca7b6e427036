/*
 * uftrace's filters. The table fills a `struct call_rules`, which needs call_rules_deinit:
 *
 *     {"Filters", filter_flags, offsetof(struct settings, rules)},
 */
#pragma once

#include "base/text/call_rules.h"
#include "capture/read/reader.h"
#include "cli/command.h"

/* Takes the letters C, D, F, H, N and t. */
extern const struct cli_option filter_flags[];

/* The same without letters or --hide, for commands that also have the view flags. */
extern const struct cli_option long_filter_flags[];

/* Fails if there are filters but no calls, and warns of each pattern that matches no function. */
struct error *filter_flags_check(const struct call_rules *rules, const struct capture *capture)
    must_check;
