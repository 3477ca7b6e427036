#include "cpython/opcodes.h"

#include <stdlib.h>

#include "base/util.h"

/* By minor version: a word for each number. It is NAME, NAME:NUMBER_OF_ITS_BASE, or "-" for none.
 */
static const char *const tables[] = {
#include "cpython/opcodes.inc"
};

static struct str word_of(const char *table, unsigned long opcode)
{
    struct str rest = str_from(table), word = str_next_piece(&rest, ' ');
    for (; opcode && word.size; opcode--)
        word = str_next_piece(&rest, ' ');
    return word;
}

struct opcode_names opcode_names(unsigned minor, unsigned opcode)
{
    const char *table = minor < ARRAY_SIZE(tables) ? tables[minor] : NULL;
    /* Number 0 is CACHE, which never runs. */
    struct str word = table && opcode ? word_of(table, opcode) : str_from("");
    if (word.size < 2)
        return (struct opcode_names){0};
    struct str name = str_next_piece(&word, ':');
    return (struct opcode_names){name,
                                 word.size ? word_of(table, strtoul(word.data, NULL, 10)) : name};
}
