/* The flags of every command that looks for symbols. */
#pragma once

#include "cli/option.h"

/* Fills a `directory_list`, which needs vector_deinit. */
extern const struct cli_option symbol_flags[];

option_parser option_directory_name; /* const char *: one that exists */
