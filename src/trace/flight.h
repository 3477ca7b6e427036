/*
 * --last: keeps the newest items of all threads in a fixed amount of memory, and adds them to the
 * capture at the end.
 *
 * A process of its own keeps them, in a session of its own. So they are written however pyweft
 * ends, and even if its whole process group is killed.
 */
#pragma once

#include "trace/item.h"

struct flight;

/* `writer` must have no calls. `result` needs flight_destroy either way. */
struct error *flight_create(uint64_t size, struct capture_writer *writer, struct flight **result)
    must_check;

/* Accepts NULL. */
void flight_destroy(struct flight *flight);

void flight_add(struct flight *flight, thread_id thread, const struct trace_item *item);
void flight_end_thread(struct flight *flight, thread_id thread, uint64_t time_ns);

/* Puts all that was added out of reach of a kill. */
void flight_flush(struct flight *flight);

/* Waits until the items are in the capture. `let_go` is the count of older calls. */
struct error *flight_finish(struct flight *flight, uint64_t *let_go) must_check;
