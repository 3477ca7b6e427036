/* The processes that crashed, were killed or failed, for the page's opening. */
#pragma once

#include "analysis/view.h"
#include "base/text/json.h"

/* The member "failures", with a sentence for each. */
void page_put_failures(struct json *json, struct view *view);
