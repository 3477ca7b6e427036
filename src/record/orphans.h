/*
 * What a launched command leaves running. A server that daemonises is the program that the user
 * meant, so it is followed. A helper such as ssh-agent is not, as pyweft would wait for it for
 * ever.
 */
#pragma once

#include "capture/write/writer.h"
#include "record/launch.h"

enum {
    /* For this long, any orphan that runs may be about to end, or to execute the server. */
    ORPHANS_SETTLING_NS = 500000000,
};

/* Starts zeroed. */
struct orphans {
    uint64_t first_look_ns, next_look_ns;
    pid_t followed; /* one of those that keep the recording going, or 0 */
    bool keeps_running, is_announced;
};

/* Once the command has ended: whether to go on recording. Cheap enough to call at every turn. */
bool orphans_keep_running(struct orphans *orphans, const struct launch *launch, uint64_t now_ns);

/* At the end of a recording, tells the user and the capture of those. */
void orphans_report(const struct launch *launch, struct capture_writer *writer);
