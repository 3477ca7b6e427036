/*
 * An interpreter that dlsym does not find: one that is linked into a program without
 * --export-dynamic, or into a library that is loaded privately. pyweft reads its symbol tables.
 */
#pragma once

#include "agent/thread.h"

/*
 * Looks in the module that has code at `address`, or in all for 0. Once the interpreter is found,
 * its module stays loaded. Uses libc.
 */
bool python_find_hidden(struct agent_thread *thread, uintptr_t address);
