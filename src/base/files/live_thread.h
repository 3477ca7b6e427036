/*
 * A process can outlive its main thread. /proc/PID then has no memory, mappings, root or command,
 * but /proc/TID of any other thread still has them all.
 */
#pragma once

#include <sys/types.h>

/* `id` itself, unless that thread has exited and another of its process has not. */
pid_t live_thread(pid_t id);
