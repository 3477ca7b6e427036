#include "unwind/detours.h"

#include "abi/trace/patch_plan.h"
#include "abi/trace/patch_thunks.h"
#include "base/cleanup.h"
#include "target/memory.h"
#include "unwind/location.h"

enum {
    /* Read at once: thunks are taken in order, and the process may be gone at the next sample. */
    BATCH_SIZE = 16 << 10,
    KEPT_STUBS_LIMIT = 1 << 20, /* bytes of one mapping */
    VERSION_KEY = 1,            /* no address: 1 + the version of the space whose stubs are kept */
};

/* So few samples fall in a stub that the first may well be decoded after the process has gone. */
static void keep_stubs(const struct address_space *space)
{
    if (map_get(space->return_addresses, VERSION_KEY) == space->version + 1)
        return;
    map_put(space->return_addresses, VERSION_KEY, space->version + 1);
    vector_for_each(mapping, &space->mappings) {
        uint64_t start = mapping->start + PLAN_ALIGNMENT;
        struct stub_block first;
        if (!mapping->module->is_anonymous || map_get(space->return_addresses, start) ||
            !memory_read(space->memory, start, &first, sizeof first) || first.magic != STUB_MAGIC)
            continue;
        size_t count = MIN(mapping->end - start, KEPT_STUBS_LIMIT) / sizeof(uint64_t);
        auto_free uint64_t *words = xcalloc(count, sizeof *words);
        memory_read_words(space->memory, start, words, count);
        for (size_t i = 0; i < count; i++) {
            if (words[i])
                map_put(space->return_addresses, start + i * sizeof *words, words[i]);
        }
    }
}

static bool read_stub(const struct address_space *space, uint64_t block, struct stub_block *stub)
{
    uint64_t words[sizeof *stub / sizeof(uint64_t)];
    if (!memory_read(space->memory, block, words, sizeof words)) {
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            words[i] = map_get(space->return_addresses, block + i * sizeof *words);
    }
    memcpy(stub, words, sizeof words);
    return stub->magic == STUB_MAGIC;
}

static uint64_t read_entry(const struct address_space *space, uint64_t table, uint64_t offset)
{
    uint64_t words[BATCH_SIZE / sizeof(uint64_t)], start = offset / BATCH_SIZE * BATCH_SIZE;
    if (!map_get(space->return_addresses, table + offset) &&
        memory_read(space->memory, table + start, words, sizeof words)) {
        for (size_t at = 0; at < BATCH_SIZE; at += THUNK_SIZE) {
            if (words[at / sizeof *words])
                map_put(space->return_addresses, table + start + at, words[at / sizeof *words]);
        }
    }
    return map_get(space->return_addresses, table + offset);
}

uint64_t detour_return_address(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);
    uint64_t table, offset;
    if (!mapping || !location_find_thunk(mapping->module, address - mapping->bias, &table, &offset))
        return address;
    keep_stubs(space);
    uint64_t real = read_entry(space, mapping->bias + table, offset / THUNK_SIZE * THUNK_SIZE);
    return real ? real : address;
}

bool detour_leave_thunk(const struct address_space *space, struct registers *registers)
{
    uint64_t pc = registers->value[REGISTER_PC], real = detour_return_address(space, pc);
    if (detour_return_address(space, real) != real || real == pc)
        return false;
    registers->value[REGISTER_PC] = real;
    /* Its first instruction pushes that address. */
    registers->value[REGISTER_SP] += pc % THUNK_SIZE ? RETURN_SLOT : 0;
    return true;
}

bool detour_leave_stub(const struct address_space *space, struct registers *registers)
{
    struct stub_block stub;
    uint64_t pc = registers->value[REGISTER_PC], block = pc / sizeof stub * sizeof stub;
    uint64_t index = pc - block - offsetof(struct stub_block, code);
    if (index >= sizeof stub.code || !read_stub(space, block, &stub))
        return false;
    uint64_t origin = block + (uint64_t)(int64_t)stub.origin, distance = 0;
    for (size_t i = 0; i < STUB_STEP_LIMIT && stub.at[i] && stub.at[i] <= index; i++)
        distance = stub.as[i];
    bool has_pushed = distance & STUB_STEP_PUSHED;
    distance &= ~(uint64_t)STUB_STEP_PUSHED;
    const struct mapping *mapping = address_space_find(space, origin + distance);
    if (!mapping || mapping->module->is_anonymous)
        return false;
    registers->value[REGISTER_PC] = origin + distance;
    registers->value[REGISTER_SP] += has_pushed ? RETURN_SLOT : 0;
    return true;
}
