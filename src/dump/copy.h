/* What dumps of live processes and of cores share. */
#pragma once

#include "dump/dump.h"
#include "ptrace/arch.h"

/*
 * Fills in a zeroed `copy` from a thread that stands still, or with no known registers, from one
 * that does not. `call` is the system call that it is blocked in; its number may be -1.
 */
void dump_copy_thread(struct dump *dump, struct thread *thread, const struct registers *registers,
                      const struct system_call *call, struct dump_thread *copy);

/* The call that a stop has interrupted. Its number is -1 if the thread was running. */
struct system_call interrupted_call(const struct stopped_thread *stopped);

/* After the last thread, and while they still stand: reads their names, and who holds their locks.
 */
void dump_relate_threads(struct dump *dump, struct process *process, struct dump_process *copy);

/* Needs the process no more. */
void dump_decode_threads(struct dump *dump, struct process *process, struct dump_process *copy);
