#include "unwind/musl.h"

/* Compilers keep frame records here by default, which the search follows. */
void musl_supply_rule(const struct elf_file *file, uint64_t address, struct rule *rule)
{
    (void)file, (void)address, (void)rule;
}
