/* Where probes go: to the agent's own USDT probes, and to the LTTng library. */
#pragma once

#include "abi/trace/trace_probe.h"
#include "agent/thread.h"

/* Loads those that the settings name, and returns whether there is any. Uses libc. */
bool providers_load(struct agent_thread *thread);

/* The events that some consumer has enabled: enum python_event. */
uint32_t providers_enabled_events(void);

void providers_fire(const struct probe_firing *firing);
