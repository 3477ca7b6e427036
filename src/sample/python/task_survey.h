/*
 * Records where suspended asyncio tasks and greenlets wait. They are read pass after pass, as often
 * as a small share of one CPU allows, and what a pass finds stands for the time since the last.
 * It writes values of MEASURE_SUSPENDED, and for tasks also `task_wait` events.
 */
#pragma once

#include "sample/tracker.h"

/* The thread has been seen running an event loop. */
void survey_note_loop(struct thread *thread);

/* Makes the passes that are due. */
void survey_continue(struct tracker *tracker, uint64_t now_ns);
