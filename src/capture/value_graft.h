/* A value can be given another stack as a sample can; see struct capture_graft. */
#pragma once

#include <stdint.h>

/* Added to its place in a pass over the values, so that those grafts follow the samples'. */
#define GRAFT_OF_VALUE (UINT64_C(1) << 63)
