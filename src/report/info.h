/* What `pyweft info` prints: how a capture was recorded, what it holds and what was lost. */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

struct info_options {
    bool json, all;
    enum colour_choice colour;
};

struct error *info_print(const struct capture *capture, const struct info_options *options)
    must_check;
