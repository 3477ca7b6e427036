/* Who was seen to hold the locks that threads waited for. */
#pragma once

#include "analysis/view.h"
#include "base/text/json.h"

/* Writes the list "holders". Of very many sightings, it has an even share. */
void page_put_holders(struct json *json, const struct view *view);
