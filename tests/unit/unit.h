/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Defines a test that has no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Skips the test for want of `what`. CI has to have everything, so there it fails. */
static inline void unavailable(const char *what)
{
    const char *ci = getenv("CI");
    if (ci && *ci && strcmp(ci, "0") != 0 && strcmp(ci, "false") != 0)
        fail_msg("unavailable: %s", what);
    skip();
}
