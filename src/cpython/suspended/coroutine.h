/* The frames of a suspended coroutine, and of all that it awaits. */
#pragma once

#include "cpython/suspended/reader.h"

/*
 * Appends them to the reader's, and sets its span if one is kept among them. False if the coroutine
 * is running, has not begun or has ended.
 */
bool coroutine_read_frames(struct suspended_reader *reader, uint64_t coroutine);
