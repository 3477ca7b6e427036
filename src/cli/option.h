/*
 * Options as data: one table drives parsing and help. A table ends with a zeroed row.
 *
 *     {"rate", 'r', "HZ", "Samples a second", OPTION(option_count, struct settings, rate)},
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct cli_option;

/* Stores `text`, which is NULL for a flag. An error says only what is wrong: "expected ...". */
typedef struct error *option_parser(const struct cli_option *option, const char *text, void *field);

struct cli_option {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* its placeholder in help, or NULL for a flag */
    const char *help;  /* one phrase with a capital and no full stop, naming the default */
    option_parser *parse;
    size_t offset;              /* of the field, in the struct that the table fills */
    const char *const *choices; /* for option_choice; ends with NULL */
    size_t max;                 /* for option_count and option_whole; 0 is no limit */
    void (*put_more_help)(struct buffer *out); /* appends what some table knows; or NULL */
};

/* A value written as "[=HZ]" may be left out, and then the parser gets NULL. */
static inline bool option_is_optional(const struct cli_option *option)
{
    return option->value && option->value[0] == '[';
}

#define OPTION(parser, type, field) .parse = (parser), .offset = offsetof(type, field)

/* Each is followed by the type of its field. */
option_parser option_operand;  /* none: the parser takes its value as an operand */
option_parser option_ignored;  /* none */
option_parser option_flag;     /* bool: sets it */
option_parser option_text;     /* const char *: not empty */
option_parser option_count;    /* uint32_t: 1 or more */
option_parser option_whole;    /* uint32_t: 0 or more */
option_parser option_pid;      /* uint32_t: the only process that a command takes */
option_parser option_percent;  /* double: 0 to 100 */
option_parser option_duration; /* uint64_t nanoseconds, more than 0: 1.5, 200ms */
option_parser option_limit;    /* the same, or 0 for "unlimited" */
option_parser option_size;     /* uint64_t bytes, from 1K: 64M, 1.5GiB */
option_parser option_choice;   /* an enum: the index in `choices` */

/* All of its help. The caller frees it. */
char *option_help(const struct cli_option *option);

/* "a, b or c". The caller frees it. */
char *option_list_choices(const char *const *choices);
