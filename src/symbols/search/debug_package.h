/* What to do about a binary that lacks symbols or lines. */
#pragma once

/* The package of this machine to install, or else how to build. The caller frees it. */
char *debug_package_advice(const char *path);
