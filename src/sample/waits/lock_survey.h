/*
 * Samples the holders of locks. Each look at a thread that waits for one is written as a
 * `lock_holder` event, whether or not it finds the holder.
 */
#pragma once

#include "sample/outside.h"

/* Does nothing unless a thread has waited for a lock lately, and takes a small share of one CPU. */
void lock_survey_continue(struct outside *outside, uint64_t now_ns);
