/*
 * Follows the CPU's speed, which changes with its frequency and with what the core's other thread
 * runs, by as much as a factor of two. The cost of the hooks changes with it.
 *
 * A probe times calls of a small function of the interpreter's. A plain loop would not do: beside a
 * busy sibling thread, it slows down far less than code that is full of calls.
 *
 * The thread must be held and have the GIL.
 */
#pragma once

#include "agent/python/python.h"

/* Takes under a microsecond, and returns how many ticks that was; at least 1. */
uint64_t speed_probe(void);

/* The probe's time for which the costs of calls are stated, or 0 if they are unknown. */
void speed_set_reference(uint64_t probe_ticks);

void speed_check_now(struct agent_thread *thread);

/* Probes once in 2,000 calls or lines, and writes an EVENT_OF_SPEED if the speed has changed. */
abi_inline void speed_check(struct agent_thread *thread)
{
    if (unlikely(thread->ring.head > thread->ring.speed.next_head))
        speed_check_now(thread);
}
