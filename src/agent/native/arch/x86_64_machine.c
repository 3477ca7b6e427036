#include "agent/native/arch.h"

#include <string.h>

uint64_t arch_float_register(uint64_t number)
{
    uint64_t bits = 0;
#define READ(n)                                                                                    \
    if (number == (n))                                                                             \
    __asm__ volatile("movq %%xmm" #n ", %0" : "=r"(bits))
    READ(0);
    READ(1);
    READ(2);
    READ(3);
    READ(4);
    READ(5);
    READ(6);
    READ(7);
#undef READ
    return bits;
}

/* Through a saved image, since reading an empty x87 register raises a flag. */
void arch_extended_register(uint64_t number, uint64_t words[2])
{
    enum {
        IMAGE_WORDS = 64,
        ST0_WORD = 4,
    };
    (void)number; /* only a result is ever in one */
    _Alignas(16) uint64_t image[IMAGE_WORDS];
    __asm__ volatile("fxsave64 %0" : "=m"(image));
    words[0] = image[ST0_WORD];
    words[1] = (uint16_t)image[ST0_WORD + 1];
}

bool arch_replace_empty_function(uintptr_t address, uintptr_t target, struct patch_site *site)
{
    enum {
        JUMP_SIZE = 5,
        RETURN = 0xc3,
    };
    const uint8_t *code = (const uint8_t *)address;
    /* Padding runs to a multiple of 8 at least. Its long forms start with 66 or 0F 1F. */
    bool is_padded = code[0] == RETURN && address % 8 == 0 &&
                     (code[1] == 0x66 || (code[1] == 0x0f && code[2] == 0x1f) ||
                      memcmp(code + 1, "\xcc\xcc\xcc\xcc", JUMP_SIZE - 1) == 0);
    int64_t distance = (int64_t)(target - (address + JUMP_SIZE));
    if ((!is_padded && memcmp(code, "\xf3\x0f\x1e\xfa\xc3", JUMP_SIZE) != 0) ||
        distance != (int32_t)distance)
        return false;
    *site = (struct patch_site){.address = address, .size = JUMP_SIZE, .after = {0xe9}};
    memcpy(site->before, code, JUMP_SIZE);
    memcpy(site->after + 1, &distance, sizeof(int32_t));
    return true;
}
