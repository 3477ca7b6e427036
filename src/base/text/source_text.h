/* The text of a source file, as an editor would show it. */
#pragma once

#include "base/buffer.h"

/*
 * Turns a file's bytes into UTF-8 with no byte order mark, in which every line ends with \n. The
 * encoding is the one that a Python coding comment names, or else UTF-8. If they do not fit it,
 * the bytes stay as they are.
 */
void source_text_decode(struct buffer *text);
