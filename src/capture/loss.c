#include "capture/loss.h"

#include <string.h>

static const struct {
    const char *name, *explanation;
} causes[LOSS_CAUSE_COUNT] = {
    [LOSS_NONE] = {"none", NULL},
    [LOSS_RING_FULL] = {"ring_full", "samples dropped because pyweft fell behind; lower -r"},
    [LOSS_EVENTS] = {"events", "fork, exec or mapping events dropped, and made up for from /proc"},
    [LOSS_PROCESS] = {"process", "child processes that could not be followed"},
    [LOSS_CALLS] =
        {"calls",
         "entries and exits dropped because pyweft fell behind; trace less, with -D, -t, -F or -N"},
    [LOSS_HANDLER_CALLS] = {"handler_calls", "calls in signal handlers that interrupted the agent"},
    [LOSS_THREADS] = {"threads", "threads that were not traced, or not to their end"},
    [LOSS_SWITCHES] = {"switches", "context switches dropped because pyweft fell behind"},
    [LOSS_MARKS] = {"marks", "spans and marks dropped because they came too fast"},
    [LOSS_ALLOCATIONS] = {"allocations", "sampled allocations dropped because pyweft fell behind; "
                                         "raise --memory-interval"},
    [LOSS_FREES] = {"frees", "frees whose time is not known; their blocks count as freed"},
    [LOSS_DEPTH_LIMIT] = {"depth_limit", "stacks too deep to keep whole; root and leaf are kept"},
    [LOSS_NO_UNWIND_INFO] = {"no_unwind_info", "stacks cut at code without unwind tables; build "
                                               "it with -fasynchronous-unwind-tables"},
    [LOSS_UNKNOWN_CODE] = {"unknown_code", "stacks cut at code that no readable file holds"},
    [LOSS_STACK_UNREADABLE] = {"stack_unreadable", "stacks cut where their memory was not copied"},
    [LOSS_PYTHON_CHANGING] = {"python_changing",
                              "stacks caught while the interpreter was relinking its frames"},
    [LOSS_PYTHON_NOT_FOUND] = {"python_not_found",
                               "stacks taken before the thread's Python state was found"},
    [LOSS_CODE_UNREADABLE] = {"code_unreadable", "stacks with a code object that was unreadable"},
    [LOSS_WAIT_TOO_SHORT] = {"wait_too_short", "waits that ended before their stack was read"},
    [LOSS_RUN_TOO_SHORT] = {"run_too_short", "threads that ran only between samples"},
    [LOSS_READ_REFUSED] = {"read_refused",
                           "samples of a process that pyweft may not read; run pyweft with sudo"},
};

const char *loss_name(enum loss_cause cause)
{
    return causes[cause].name;
}

const char *loss_explanation(const char *name)
{
    for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
        if (strcmp(causes[cause].name, name) == 0)
            return causes[cause].explanation;
    }
    return NULL;
}
