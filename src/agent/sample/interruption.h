/*
 * The timer's signal can come on the way out of a system call that a signal of the program's has
 * ended. The kernel takes the timer's first, and so lets that one's action decide whether the call
 * starts again. It also hands the program's to another thread, since the handler blocks it. Either
 * would leave a thread waiting after Ctrl-C or an alarm.
 */
#pragma once

#include <ucontext.h>

/* Undoes both. Call it first in the handler, before the other thread has woken. */
void interruption_restore(ucontext_t *context);
