/* How a capture holds the time for which asyncio tasks and greenlets were suspended,
 * and that of traced coroutines. */
#pragma once

/*
 * Values in nanoseconds, each with a Python stack and the labels of its span. The thread is the one
 * that runs the loop, but the time is no part of that thread's own.
 */
#define MEASURE_SUSPENDED "suspended"

/*
 * In a trace, a value for each coroutine as it finishes: the nanoseconds since it started. Its
 * stack is the one frame of its function.
 */
#define MEASURE_COROUTINE "coroutine"
