/* Records snapshots into a capture in memory, and reads their stacks back as text. */
#pragma once

#include "capture/read/reader.h"
#include "sample/outside.h"

struct recorder {
    int fd;
    struct capture_writer *writer;
    struct registry registry;
    struct tracker *tracker;
    struct outside outside;
    struct thread *thread;
    struct capture capture; /* after recorder_finish */
};

/* Reads the mappings of `pid`, and finds its interpreter. */
void recorder_init(struct recorder *recorder, pid_t pid);
void recorder_deinit(struct recorder *recorder);

/* Copies the first thread, which has these registers, into `recorder->outside.snapshot`. */
void recorder_copy(struct recorder *recorder, const struct registers *registers);
struct decoded recorder_decode(struct recorder *recorder);

void recorder_finish(struct recorder *recorder);

/* The names of the frames whose kind is among the bits of `kinds`, root first, joined by ";". */
char *recorder_stack(const struct recorder *recorder, stack_id stack, unsigned kinds);
