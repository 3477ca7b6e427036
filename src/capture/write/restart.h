#pragma once

#include "capture/write/writer.h"

/* Makes a finished writer as new, for the file `fd`. Its ids become void; its users stay. */
void capture_writer_restart(struct capture_writer *writer, int fd);
