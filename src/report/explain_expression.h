/* Underlines the expression that a line spends most in. */
#pragma once

#include "analysis/topics/instructions.h"
#include "report/explain_sources.h"
#include "report/printer.h"

/* Of the view's own Python code if `is_own`, and otherwise of all Python code. */
void find_view_instructions(struct view *view, bool is_own, struct instructions *instructions);

/*
 * Prints "^^^^^^ 72%" for the line that was just printed from `sources`, at column `indent` and in
 * `width` columns at most. Prints nothing if no part of the line stands out.
 */
void print_hot_expression(struct printer *printer, const struct instructions *instructions,
                          struct source_cache *sources, const struct view *view, site_id id,
                          uint64_t line_amount, size_t indent, size_t width);
