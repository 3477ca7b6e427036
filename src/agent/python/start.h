/* Getting hooks into an interpreter that is yet to start. */
#pragma once

#include "agent/thread.h"

/* As the agent loads. Uses libc. A libpython that is loaded later is noticed too. */
void python_start(struct agent_thread *thread);

/* Hooks the main interpreter of a running program, if any, from a thread of the agent's own. */
void python_attach(struct agent_thread *thread);
