/* What `explain` finds in a recording of memory: the peak, growth, and brief blocks. */
#pragma once

#include "analysis/explain/finding.h"
#include "analysis/view.h"

void memory_findings_add(const struct view *view, finding_list *findings);
