/* Empties one spool, oldest first. It blocks, so it has a process of its own. */
#pragma once

#include "watch/spool.h"

/*
 * A byte on `news_fd` says that the spool has grown. At the end of that file it sends what the
 * server takes at once, and returns.
 */
struct error *sender_run(struct spool *spool, const struct http_options *options, int news_fd)
    must_check;
