/* Samples a thread from outside while it runs. That gives its Python frames, but no native ones. */
#pragma once

#include "sample/poll/poller.h"

/* Takes the snapshot of `outside`. */
void running_thread_copy(struct outside *outside, struct thread *thread, uint64_t now_ns);

/* For poller_tick. */
void running_thread_sample(struct poller *poller, struct thread *thread, uint64_t now_ns);
