/* The two forms of `doctor --frame-pointers`. */
#pragma once

#include "audit/audit.h"
#include "report/printer.h"

/* `with_stacks` lists every stack that was walked. */
void print_audit(struct printer *printer, const struct audit *audit, bool with_stacks);
void write_audit_json(struct buffer *out, const struct audit *audit);
