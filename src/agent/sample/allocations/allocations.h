/*
 * Samples allocations and their frees, if the recording asks for that. Otherwise no hook is there.
 * They take themselves out at the first sample that finds the recording over, or pyweft dead.
 */
#pragma once

/* Once the process has joined a recording. It takes the loader's lock. */
void allocations_start(void);

/* Puts back hooks that were dropped. It has to be done before an exit or an exec. */
void allocations_check_hooks(void);

/* In the child of a fork. */
void allocations_forget_parent(void);
