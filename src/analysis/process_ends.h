/* How the processes of a capture ended, from its "exit" and "crash" events. */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

struct process_end {
    bool is_known, is_out_of_memory, is_estimated;
    int exit_status;
    string_id signal; /* or 0 if it exited */
    uint64_t time_ns;
    thread_id crash_thread; /* or 0 */
    stack_id crash_stack;
};

/* By process id. The caller frees it. */
struct process_end *read_process_ends(const struct capture *capture);

enum {
    FAILURES_SHOWN = 5
};

struct failure {
    process_id process;
    struct process_end end;
};

struct failures {
    struct failure first[FAILURES_SHOWN];
    size_t count, others;
};

/* The processes that crashed, were killed or failed. Those that a signal ended come first. */
struct failures find_failures(const struct capture *capture);

/* Appends "Process 7 (python app.py) was killed by SIGSEGV at 1.50 s", which is not escaped. */
void describe_failure(const struct capture *capture, const struct view_options *options,
                      const struct failure *failure, struct buffer *out);

/* Appends how many more failed than the first few. False if none did. */
bool describe_other_failures(const struct failures *failures, struct buffer *out);
