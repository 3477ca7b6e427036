/* A kind of server: how a batch is sent to it, and what its answers mean. One file each. */
#pragma once

#include "push/batch.h"

enum outcome {
    OUTCOME_ACCEPTED,
    OUTCOME_RETRY,
    OUTCOME_DOUBTFUL, /* may be final, and is worth a few more tries */
    OUTCOME_TOO_LARGE,
    OUTCOME_REFUSED,
};

struct protocol {
    const char *name;        /* of its option and its spool */
    const char *title;       /* for messages */
    const char *environment; /* the start of the names of its variables */
    const char *path;        /* added to a URL that does not end with it */
    const char *example_url;
    const char *headers[3]; /* ends with NULL */

    /* Appends the body, not compressed, and what follows the URL's path. */
    void (*encode)(const struct batch *batch, struct buffer *body, struct buffer *query);

    /* What the server says is wrong, from the body of its answer; or nothing. */
    struct str (*complaint)(long status, struct str body);

    enum outcome (*judge)(long status, struct str complaint);
};

extern const struct protocol pyroscope_protocol, otlp_protocol;
