/* The ways in which a library in a target gets the file that it shares with pyweft. These use libc.
 */
#pragma once

/* Each returns a descriptor, or -1. */

/* For a preloaded library. `address` is "PATH:NAME", from its variable in the environment. */
int handover_open(const char *address);

/* In a running process: connects to the abstract socket that pyweft has named, and gets the file.
 */
int handover_connect(const char *name);
int handover_receive(int socket);
