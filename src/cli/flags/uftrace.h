/* Flags that uftrace takes on most of its commands, so that its command lines keep working. */
#pragma once

#include "cli/option.h"

/* Rows for an option table. */
#define DATA_FLAG                                                                                  \
    {                                                                                              \
        "data", 'd', "FILE", "Same as FILE", .parse = option_operand                               \
    }
#define COLOUR_FLAG(type, field)                                                                   \
    {                                                                                              \
        "color", 0, "WHEN", "auto (default): on a terminal; yes; no",                              \
            OPTION(option_colour, type, field), .choices = colour_names                            \
    }
#define ACCEPTED_FLAG(name, why)                                                                   \
    {                                                                                              \
        name, 0, NULL, "Accepted for uftrace's sake: " why, .parse = option_ignored                \
    }
#define NO_PAGER_FLAG ACCEPTED_FLAG("no-pager", "only replay uses a pager")

extern const char *const colour_names[];

option_parser option_colour; /* an `enum colour_choice` */
