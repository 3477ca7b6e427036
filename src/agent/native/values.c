#include "agent/native/values.h"

#include "abi/trace/patch_values.h"
#include "agent/native/modules.h"
#include "agent/python/object.h"
#include "agent/stack.h"
#include "agent/values.h"

enum {
    /* Beyond this, a number of no known type is more likely an address or a set of bits. */
    DECIMAL_LIMIT = 1000 * 1000 * 1000,
};

/* The bits of a value, of which only a long double has more than a word. */
static bool fetch(const struct value_spec *spec, const uintptr_t *slot,
                  const struct hook_registers *registers, uint64_t bits[2])
{
    switch (spec->place) {
    case PLACE_REGISTER:
        bits[0] = registers->value[spec->where];
        return true;
    case PLACE_FLOAT_REGISTER:
        bits[0] = arch_float_register((uint64_t)spec->where);
        return true;
    case PLACE_EXTENDED:
        arch_extended_register((uint64_t)spec->where, bits);
        return true;
    case PLACE_STACK:
        return agent_read(bits, arch_stack_arguments(slot) + (uint64_t)spec->where, spec->size) ==
               spec->size;
    default:
        bits[0] = (uint64_t)spec->where;
        return true;
    }
}

static void put_native(struct agent_values *values, enum native_value_kind kind,
                       struct native_value value)
{
    values_put(values, (enum trace_value_kind)kind, &value, sizeof value, false);
}

static void put_pointer(struct agent_values *values, uint64_t address)
{
    const struct native_module *module = address ? native_module_at(address) : NULL;
    if (!address)
        values_put_text(values, "NULL");
    else if (module && module->number)
        put_native(values, VALUE_SYMBOL,
                   (struct native_value){address, address - module->bias, module->number, 0});
    else
        values_put_word(values, VALUE_HEX, address);
}

static void put_std_string(struct agent_values *values, uint64_t address)
{
    struct {
        uintptr_t data;
        size_t size;
    } string;
    char text[VALUE_STRING_LIMIT];
    bool is_read = agent_read(&string, address, sizeof string) == sizeof string;
    size_t size = is_read && string.size < sizeof text ? string.size : sizeof text;
    if (is_read && agent_read(text, string.data, size) == size)
        values_put(values, VALUE_C_STRING, text, size, size < string.size);
    else
        put_pointer(values, address);
}

/* An int leaves the upper half of its register zero, so a small negative one looks huge. */
static void put_number(struct agent_values *values, int64_t number)
{
    if (number >> 32 == 0 && (int32_t)number < 0 && (int32_t)number > -(1 << 16))
        number = (int32_t)number;
    bool is_small = number > -DECIMAL_LIMIT && number < DECIMAL_LIMIT;
    values_put_word(values, is_small ? VALUE_SIGNED : VALUE_HEX, (uint64_t)number);
}

static void put_value(struct agent_values *values, const struct value_spec *spec,
                      const uintptr_t *slot, const struct hook_registers *registers)
{
    uint64_t bits[2] = {0};
    bool has_bits = spec->format > FORMAT_AGGREGATE && fetch(spec, slot, registers, bits);
    unsigned unused = spec->size && spec->size < sizeof *bits ? 64 - 8 * spec->size : 0;
    uint64_t word = bits[0] << unused >> unused;
    int64_t number = (int64_t)(bits[0] << unused) >> unused;
    if (!has_bits) {
        values_put_text(values, spec->format == FORMAT_AGGREGATE ? "{...}" : "?");
        return;
    }
    switch (spec->format) {
    case FORMAT_NUMBER:
        return put_number(values, number);
    case FORMAT_SIGNED:
        return values_put_word(values, VALUE_SIGNED, (uint64_t)number);
    case FORMAT_UNSIGNED:
        return values_put_word(values, VALUE_UNSIGNED, word);
    case FORMAT_BOOLEAN:
        return values_put_text(values, word ? "true" : "false");
    case FORMAT_CHARACTER:
        return put_native(values, VALUE_CHARACTER, (struct native_value){.word = word});
    case FORMAT_FLOAT:
        return put_native(values, VALUE_FLOAT, (struct native_value){word, bits[1], spec->size, 0});
    case FORMAT_ENUM:
        return put_native(values, VALUE_ENUM, (struct native_value){word, 0, spec->detail, 0});
    case FORMAT_POINTER:
        return put_pointer(values, word);
    case FORMAT_STRING:
        return word ? values_put_c_string(values, word) : put_pointer(values, word);
    case FORMAT_STD_STRING:
        return put_std_string(values, word);
    case FORMAT_OBJECT:
        return word ? values_put_python_object(values, word) : put_pointer(values, word);
    default:
        return values_put_word(values, VALUE_HEX, word);
    }
}

void native_copy_arguments(struct agent_thread *thread, const struct planned_function *function,
                           const uintptr_t *slot, const struct hook_registers *registers)
{
    const struct value_spec *specs = (const void *)((const char *)function + function->values);
    thread->top->result = specs + function->argument_count;
    if (!agent_wants_arguments(thread->top))
        return;
    struct agent_values *values = values_begin(thread);
    for (size_t i = 0; i < function->argument_count; i++)
        put_value(values, &specs[i], slot, registers);
    agent_attach_arguments(thread);
}

const struct agent_values *native_copy_result(struct agent_thread *thread,
                                              const struct hook_registers *registers)
{
    struct agent_values *values = values_begin(thread);
    put_value(values, thread->top->result, NULL, registers);
    return values;
}
