/* Why the BPF program cannot be used here, and what would help. */
#pragma once

#include "base/error.h"

/* Before anything is loaded. */
struct error *bpf_check_rights(void) must_check;

/* After the program has failed to load with `errnum`. It tries smaller ones to find the cause. */
struct error *bpf_load_error(int errnum);
