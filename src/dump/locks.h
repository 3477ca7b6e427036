/* Who holds the lock that a thread waits on, and which threads are deadlocked. */
#pragma once

#include "dump/dump.h"

/* Fills in each thread's `lock_owner`, where the lock or a `with` statement shows it. */
void find_lock_owners(struct outside *outside, const struct process *process,
                      struct dump_process *copy);

/* NULL for 0. */
struct dump_thread *dump_find_thread(const struct dump_process *process, pid_t tid);

/* Numbers the cycles in which each thread waits, without a timeout, for a lock of the next. */
void find_deadlocks(struct dump_process *process);
