/*
 * What `explain` says of a profile: the user's lines, and findings. To add a kind of finding, write
 * a `finder` and add it to the table in explanation.c.
 */
#pragma once

#include "analysis/explain/causes.h"
#include "analysis/explain/finding.h"
#include "analysis/explain/lines.h"

struct explanation {
    struct profile *profile;
    struct explained_lines lines;
    struct causes causes;
    finding_list findings; /* the largest share first */
};

/* `profile` has the shape TREE_SHALLOW, and must outlive the explanation. */
void explanation_init(struct explanation *explanation, struct profile *profile);

/* Accepts a zeroed one. */
void explanation_deinit(struct explanation *explanation);

/*
 * Pushes what it finds onto `findings`, which then owns the texts. It finds nothing in a healthy
 * program, or without evidence.
 */
typedef void finder(struct explanation *explanation);

/* A known cause of much of a line's CPU time, in a word or two, with its share; or NULL. */
const char *explanation_line_cause(const struct explanation *explanation,
                                   const struct explained_line *line, double *share);
