#include <errno.h>

#include "agent/arch.h"

void agent_call_out(void (*function)(void *context), void *context)
{
    struct vector_state state;
    agent_save_vectors(&state);
    int saved_errno = errno;
    function(context);
    errno = saved_errno;
    agent_load_vectors(&state);
}
