/* Asks the dynamic loader of another process why it could not load a library. */
#pragma once

#include "inject/injector.h"

/*
 * The injector's thread must be stopped, and be the one whose dlopen has failed. Gives the message
 * of `dlerror`, which is that function's address there, or NULL. The caller frees it.
 */
char *loader_error_fetch(struct injector *injector, uint64_t dlerror);
