#include "capture/read/model.h"

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[STATE_COUNT] = {
        [STATE_CPU] = "cpu",
        [STATE_BLOCKED] = "blocked",
        [STATE_GIL_WAIT] = "gil_wait",
    };
    return names[state];
}

const char *symbol_quality_name(enum symbol_quality quality)
{
    static const char *const names[SYMBOLS_QUALITY_COUNT] = {
        [SYMBOLS_UNEXAMINED] = "unexamined", [SYMBOLS_NO_FILE] = "no_file",
        [SYMBOLS_EXPORTS] = "exports",       [SYMBOLS_NAMES] = "names",
        [SYMBOLS_LINES] = "lines",
    };
    return names[quality];
}
