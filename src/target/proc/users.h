/* Keeps in the capture whom its processes ran as, so that a view shows only what they could read.
 */
#pragma once

#include <sys/types.h>

#include "capture/write/writer.h"

/* False for a process that is gone. */
bool users_note(struct capture_writer *writer, pid_t pid);

/* For a child that has ended, before it is reaped. */
void users_note_last(struct capture_writer *writer, pid_t pid);

/*
 * Notes `file`, the file of a Python function in process `pid`, and whom the process runs as now
 * that it has named it. Repeated calls are cheap.
 */
void users_note_source(struct capture_writer *writer, pid_t pid, string_id file);
