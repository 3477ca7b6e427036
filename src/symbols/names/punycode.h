/* RFC 3492, in which Cython writes names that are not ASCII. */
#pragma once

#include "base/buffer.h"

/* Appends UTF-8, given what precedes and follows the delimiter. False if `deltas` is not valid. */
bool punycode_decode(struct str basic, const char *deltas, struct buffer *out);
