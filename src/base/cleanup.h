/* Variables that release what they hold when they leave scope. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* `function` receives the variable's address, as every x_deinit does. */
#define cleanup(function) __attribute__((cleanup(function)))

#define auto_free cleanup(cleanup_free)
#define auto_vector cleanup(cleanup_free) /* a VECTOR starts with its memory */
#define auto_close cleanup(cleanup_close)
#define auto_fclose cleanup(cleanup_fclose)

static inline void cleanup_free(void *variable)
{
    free(*(void **)variable);
}

/* Keeps errno, so that a function may fail with a descriptor in scope. */
static inline void cleanup_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void cleanup_fclose(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* Moves a descriptor out of an auto_close variable. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
