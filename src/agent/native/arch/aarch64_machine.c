#include <string.h>

#include "agent/agent.h"
#include "agent/native/arch.h"

#define RET UINT32_C(0xd65f03c0)
#define BTI_C UINT32_C(0xd503245f)
#define JUMP UINT32_C(0x14000000)

void arch_extended_register(uint64_t number, uint64_t words[2])
{
    struct vector_state state;
    agent_save_vectors(&state);
    words[0] = state.registers[number][0];
    words[1] = state.registers[number][1];
}

uint64_t arch_float_register(uint64_t number)
{
    uint64_t words[2];
    arch_extended_register(number, words);
    return words[0];
}

bool arch_replace_empty_function(uintptr_t address, uintptr_t target, struct patch_site *site)
{
    const uint32_t *code = (const uint32_t *)address;
    code += *code == BTI_C;
    uintptr_t distance = target - (uintptr_t)code;
    if (*code != RET || distance + PATCH_REACH > 2 * PATCH_REACH)
        return false;
    uint32_t jump = arch_move_jump(JUMP, distance);
    *site = (struct patch_site){.address = (uintptr_t)code, .size = sizeof jump};
    memcpy(site->before, code, sizeof jump);
    memcpy(site->after, &jump, sizeof jump);
    return true;
}
