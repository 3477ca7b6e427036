/* The reader's last pass, which spares every view from knowing about naming passes. */
#pragma once

#include "capture/read/reader.h"

/* Rebuilds the stacks with each recorded frame replaced by its chain, and fills `stack_ids`. */
void capture_apply_replacements(struct capture *capture);
