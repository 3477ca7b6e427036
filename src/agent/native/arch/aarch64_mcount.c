#include "agent/agent.h"
#include "agent/native/hooks.h"

agent_export void _mcount(void);

/* -pg: an ordinary call after the prologue, so no register holds an argument any more. */
void _mcount(void)
{
    struct hook_registers registers;
    registers.record = *(uintptr_t **)__builtin_frame_address(0);
    native_on_mcount((uintptr_t)__builtin_return_address(0), NULL, &registers);
}
