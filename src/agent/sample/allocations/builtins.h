/* Wraps a built-in function of CPython, by its row in a table of methods. That needs no GIL. */
#pragma once

typedef void *builtin_function(void *module, void *unused);

struct builtin {
    const char *name; /* of a function that takes no arguments; only one namesake is wrapped */
    builtin_function *wrapper, *original;
};

/* Sets `original` if it finds the function. It takes the loader's lock. redirect_undo undoes it. */
void builtin_wrap(struct builtin *builtin);
