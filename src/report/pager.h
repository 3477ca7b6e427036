/* Shows long output a screen at a time: through $PAGER, or else less if it is there. */
#pragma once

#include <sys/types.h>

#include "base/files/stream.h"

/* Start zeroed. */
struct pager {
    pid_t pid; /* 0 if none runs */
    int fd;
};

/* If `stream` goes to a terminal and there is a pager, sends it to that instead. */
void pager_start(struct pager *pager, struct stream *stream);

/* Waits until the user has left it. */
void pager_deinit(struct pager *pager);
