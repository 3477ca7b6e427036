/* Passing a descriptor to another process. */
#pragma once

#include <stdbool.h>

/* Sends it with one byte over a Unix socket, without waiting. False with errno set if not. */
bool pass_descriptor(int socket, int fd);
