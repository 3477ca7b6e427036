/* Something that stands out in a capture, in a sentence. */
#pragma once

#include "analysis/sites.h"

struct finding {
    const char *kind;  /* for programs: "gc" */
    double share;      /* from 0 to 1, of what the text names */
    site_id site;      /* the own line with most of it, or 0 */
    char *text;        /* a sentence without its full stop. Not escaped */
    const char *next;  /* what to do about it */
    const char *flags; /* of the `report` that says more, or NULL */
    string_id subject; /* what most of its waits were on, or 0 */
};

typedef VECTOR(struct finding) finding_list;
