/* Hooks the dynamic loader, so that modules are patched as they are loaded. */
#pragma once

#include "agent/thread.h"

/* As the agent loads, with the thread held. Uses libc. */
void native_start(struct agent_thread *thread);

/* For a hook in a library whose constructor runs before the agent's. The thread is not held. */
void native_start_early(void);

/*
 * On a thread of the agent's own, while the program's run. The first takes out what an earlier
 * trace has left, and patches anew. The second finds what was loaded while no other thread could be
 * held.
 */
void native_attach(struct agent_thread *thread);
void native_catch_up(struct agent_thread *thread);
