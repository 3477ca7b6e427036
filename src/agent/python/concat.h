/*
 * Keeps `text += more` linear on 3.11.
 *
 * That version extends a local string in place only in a specialized instruction, and runs none of
 * those in a thread that has a profile or trace function. It then copies the whole string each
 * time, so that a loop which builds one would take quadratic time under the agent.
 */
#pragma once

/* Does nothing on other versions. Needs the GIL. */
void concat_start(void);
