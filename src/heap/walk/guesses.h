/* A word that only looks like a reference may be a borrowed or a stale pointer. */
#pragma once

#include "heap/answers/paths.h"
#include "heap/walk/state.h"

/*
 * Drops the guesses at objects whose certain references already add up to their count, and counts
 * the others in `walk->unexplained`. It also fills `walk->doubted_edges`.
 */
void guesses_drop_refuted(struct walk *walk);

/*
 * Drops the doubted edges that no path takes. One that a path takes stays, since nothing better
 * leads to its object: it is the other guesses that were borrowed.
 */
void guesses_drop_doubted(struct walk *walk, const struct heap_paths *paths);
