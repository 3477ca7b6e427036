/*
 * What follows the @ of -A and -R: a list, with commas, of
 *
 *     argN[/FORMAT[BITS]][%PLACE]    fpargN[/BITS][%PLACE]    retval[/FORMAT[BITS]]
 */
#pragma once

#include "abi/trace/patch_values.h"
#include "base/error.h"

/* Which values of a function to copy. */
struct value_list {
    struct value_spec arguments[ARGUMENT_LIMIT], result;
    size_t argument_count;
    bool has_result;
};

struct error *value_syntax_parse(const char *text, bool only_result, struct value_list *values)
    must_check;

/* An argument in the same place as an earlier one replaces it. False if there is no room. */
bool value_list_add(struct value_list *values, struct value_spec argument);
