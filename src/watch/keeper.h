/*
 * The process that names, saves and spools the captures of `watch`, and its children that push
 * them. Sampling only hands captures over, so no disk and no server can hold it up.
 */
#pragma once

#include "analysis/view_options.h"
#include "naming/pass.h"
#include "watch/spool.h"

enum {
    DESTINATION_LIMIT = 2
};

/* Fill in the members up to `spool_count`, and start `socket` as -1. */
struct keeper {
    struct rolling_dir captures;
    struct naming_options naming;
    struct view_options view;
    struct identity identity;
    struct http_options http;
    uint64_t spool_budget; /* bytes on disk for each */
    struct spool spools[DESTINATION_LIMIT];
    size_t spool_count;

    pid_t pid;
    int socket; /* for handover_send */
};

/*
 * Takes the directory for this watch alone, and forks. Call it while there is one thread.
 * `first_fd` is the first capture. If pyweft dies, the keeper saves the one that is under way.
 */
struct error *keeper_start(struct keeper *keeper, int first_fd) must_check;

/* Waits until all is saved, and briefly for the servers. Fails if the last capture was not saved.
 */
struct error *keeper_finish(struct keeper *keeper) must_check;

void keeper_deinit(struct keeper *keeper);
