/*
 * `pyweft --detached COMMAND...` is how the Python package records its own program. The command
 * must not be a child of that program, whose waits for any child would wait for it, or take its
 * status.
 *
 * So the first process exits at once, and an orphan, the keeper, is the command's parent. Standard
 * input is a socket, on which the keeper and the package take turns to send an int32_t:
 *
 * 1. The keeper sends its process id.
 * 2. The package sends anything, once it has let the keeper's descendants trace it.
 * 3. The package sends the signal that is to end the command, or 0 for none.
 * 4. The keeper sends the command's wait status.
 */
#pragma once

/* Returns only in the process that is to run the command. */
void detach_from_parent(void);
