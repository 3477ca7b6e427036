/*
 * The spans and marks that the target's Python package sends.
 *
 * pyweft listens on the abstract SOCK_SEQPACKET socket "pyweft/marks/PID/N", with the first N
 * from 0 to 2 that is free, and a process tries its own id and its ancestors'. So the target needs
 * nothing in its environment, and pyweft may attach at any time.
 *
 * A message is a start and a duration (u64, CLOCK_MONOTONIC), a process id and a thread id (u32), a
 * kind and the size of its text (u16), and the number dropped since the last (u32), all
 * little-endian, and then a text in UTF-8. It comes over the socket, or in mark_buffers.h.
 *
 *     kind 0  a mark, with its name
 *          1  a span that has ended, with its name
 *          2  the labels that the thread has from now on: see process/span_history.h
 *          3  nothing; sending it shows whether pyweft is still there
 *          4  as 1, and the thread has no labels from its end on
 */
#pragma once

#include "base/clock.h"
#include "process/registry.h"
#include "process/source.h"

/* A process that has something to send looks for recorders if it has not done so for this long. */
#define MARKS_SEARCH_INTERVAL_NS (50 * NS_PER_MS)

/* A frugal one reads less often while no sender has much to say. */
struct source *marks_create(struct registry *registry, bool is_frugal);

/* For a process and its descendants. Does nothing if it cannot listen, as when three others do. */
void marks_listen(struct source *source, pid_t pid);
