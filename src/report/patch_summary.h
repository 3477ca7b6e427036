/* What -P patched and what it could not, for `info`. Both write nothing if -P was not used. */
#pragma once

#include "base/text/json.h"
#include "report/printer.h"

/* Without `all`, only the first functions of each reason are named. */
void print_patches(struct printer *printer, const struct capture *capture, bool all);

void json_patches(struct json *json, const struct capture *capture);
