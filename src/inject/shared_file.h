/* A sparse file in memory that pyweft shares with a library in its targets. */
#pragma once

#include <pthread.h>

#include "abi/life.h"
#include "base/error.h"

/* The control block is followed by equal parts, such as one ring for each thread. */
struct shared_layout {
    size_t control_size, part_size;
    uint32_t part_count;
};

struct shared_file {
    struct shared_layout layout; /* with fewer parts than asked for under a low `ulimit -f` */
    int fd;
    int doorbell_fd;    /* readable when an agent wants attention */
    char *address;      /* "PATH:NAME", for handover_open in the agent */
    char *mapping_name; /* as /proc/PID/maps shows it */
    void *control;
    uint8_t **parts; /* each is NULL until it is mapped */

    /* Set these before shared_file_open. The first two point into the control block. */
    struct life *life;
    uint32_t *doorbell;             /* a futex: an agent adds 1 and wakes it */
    void (*on_beat)(void *context); /* called ten times a second from another thread; or NULL */
    void *context;

    pthread_t keeper;
    bool has_keeper, is_closing;
};

/* `file` needs shared_file_deinit either way. */
struct error *shared_file_init(struct shared_file *file, struct shared_layout layout) must_check;

/* Starts the thread whose life tells the agents that pyweft is there. */
struct error *shared_file_open(struct shared_file *file) must_check;

void shared_file_deinit(struct shared_file *file);

/* NULL if there is no such part, or it cannot be mapped. */
uint8_t *shared_file_part(struct shared_file *file, uint32_t index);

/* Gives back the memory of a part, which then reads as zeros. */
void shared_file_discard(struct shared_file *file, uint32_t index);

/* Wakes all that wait on a futex in the file. */
void shared_file_wake(uint32_t *word);
