/* What `pyweft explain` prints. Its first screen is also the summary of a recording. */
#pragma once

#include "analysis/explain/explanation.h"
#include "report/printer.h"

enum {
    EXPLAIN_ROWS = 8 /* on the first screen */
};

/* The table of the user's lines, and of what ran outside them. Ends with an empty line. */
void print_explained_lines(struct printer *printer, const struct explanation *explanation,
                           size_t limit);

/*
 * The findings, and what the program mostly did. If that was waiting, also the lines that waited.
 * `operand` names the capture in the commands that are suggested, with a space in front; or is "".
 */
void print_findings(struct printer *printer, const struct explanation *explanation,
                    const char *operand);

/* Appends that operand, unless the path goes without saying. */
void put_capture_operand(struct buffer *out, const char *path);

struct explain_options {
    struct view_options view;
    uint32_t limit; /* of the lines; 0 is all */
    bool json;
};

/* To standard output. */
struct error *explain_print(const struct capture *capture, const struct explain_options *options)
    must_check;
