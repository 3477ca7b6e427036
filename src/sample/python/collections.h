/* Writes `gc` events: exact ones from probes, and estimates from the samples that fall in one. */
#pragma once

#include "sample/history.h"

struct collection {
    uint64_t start_ns, duration_ns;
    stack_id stack;
    int generation;    /* or -1 */
    int64_t collected; /* objects; or -1 */
};

/*
 * Whether a thread that sees a collection under way is the one that runs it. Others run meanwhile
 * if a finalizer gives up the GIL, or if there is none, so it goes to the first that has had the
 * GIL.
 */
bool collection_is_by(struct thread *thread, const struct python_notes *notes);

/*
 * Whether the collection that the thread's wait is counted in has ended. If the thread is found to
 * be still in that wait afterwards, the collection was another's, and the second call says so.
 */
bool collection_of_wait_has_ended(struct thread *thread);
void collection_disown_wait(struct thread *thread);

/* Takes each of a thread's observations. */
void collection_follow(struct thread *thread, const struct observation *observation);

/* Writes one that probes have timed, in place of the estimate of it. */
void collection_write_exact(struct thread *thread, const struct collection *collection);

/* The process's collections are estimated again from now on. */
void collection_probes_lost(struct process *process);

/* A wait may be read before the samples that show whose collection it is in. Call this to write it.
 */
void collection_claim_wait(struct thread *thread);
