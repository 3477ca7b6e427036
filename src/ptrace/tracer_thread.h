#pragma once

#include "base/error.h"

/*
 * Runs `function` in a thread of its own, and waits for it. When a tracing thread ends, the kernel
 * lets go of a thread that never stopped. Meanwhile no signal may suspend pyweft, or end it with a
 * call half continued.
 */
struct error *run_as_tracer(void *(*function)(void *), void *argument) must_check;
