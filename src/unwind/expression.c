#include "unwind/expression.h"

#include <dwarf.h>

enum {
    STACK_LIMIT = 16
};

struct machine {
    uint64_t stack[STACK_LIMIT];
    size_t depth;
    bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < STACK_LIMIT)
        machine->stack[machine->depth++] = value;
    else
        machine->failed = true;
}

static uint64_t pop(struct machine *machine)
{
    machine->failed |= !machine->depth;
    return machine->depth ? machine->stack[--machine->depth] : 0;
}

static void push_register(struct machine *machine, const struct expression_inputs *inputs,
                          uint64_t number, uint64_t offset)
{
    if (number < inputs->count && (inputs->known & REGISTER_BIT(number)))
        push(machine, inputs->registers[number] + offset);
    else
        machine->failed = true;
}

static bool combine(uint8_t atom, uint64_t a, uint64_t b, uint64_t *result)
{
    switch (atom) {
#define OPERATION(name, value)                                                                     \
    case DW_OP_##name:                                                                             \
        *result = (value);                                                                         \
        return true;
        OPERATION(plus, a + b)
        OPERATION(minus, a - b)
        OPERATION(mul, a * b)
        OPERATION(and, a & b)
        OPERATION(or, a | b)
        OPERATION(xor, a ^ b)
        OPERATION(shl, b < 64 ? a << b : 0)
        OPERATION(shr, b < 64 ? a >> b : 0)
        OPERATION(eq, a == b)
        OPERATION(ne, a != b)
        OPERATION(ge, (int64_t)a >= (int64_t)b)
        OPERATION(gt, (int64_t)a > (int64_t)b)
        OPERATION(le, (int64_t)a <= (int64_t)b)
        OPERATION(lt, (int64_t)a < (int64_t)b)
#undef OPERATION
    default:
        return false;
    }
}

static void execute(struct machine *machine, const Dwarf_Op *op,
                    const struct expression_inputs *inputs, uint64_t cfa)
{
    uint64_t value = 0;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(machine, op->atom - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(machine, op->number);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(machine, inputs, op->atom - DW_OP_breg0, op->number);
        break;
    case DW_OP_bregx:
        push_register(machine, inputs, op->number, op->number2);
        break;
    case DW_OP_regx:
        push_register(machine, inputs, op->number, 0);
        break;
    case DW_OP_call_frame_cfa:
        push(machine, cfa);
        break;
    case DW_OP_plus_uconst:
        push(machine, pop(machine) + op->number);
        break;
    case DW_OP_deref:
        machine->failed |= !inputs->read(inputs->memory, pop(machine), &value);
        push(machine, value);
        break;
    case DW_OP_dup:
        value = pop(machine);
        push(machine, value);
        push(machine, value);
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_nop:
    case DW_OP_stack_value:
        break;
    default: {
        uint64_t right = pop(machine), left = pop(machine);
        machine->failed |= !combine(op->atom, left, right, &value);
        push(machine, value);
    }
    }
}

bool expression_run(const struct expression *expression, const struct expression_inputs *inputs,
                    uint64_t cfa, uint64_t *result)
{
    struct machine machine = {.depth = 0};
    for (size_t i = 0; i < expression->count && !machine.failed; i++)
        execute(&machine, &expression->operations[i], inputs, cfa);
    *result = pop(&machine);
    return !machine.failed;
}

static bool read_snapshot(const void *snapshot, uint64_t address, uint64_t *word)
{
    return snapshot_read(snapshot, address, word);
}

bool expression_evaluate(const struct expression *expression, const struct snapshot *snapshot,
                         const struct registers *registers, uint64_t cfa, uint64_t *result)
{
    struct expression_inputs inputs = {registers->value, REGISTER_COUNT, registers->known,
                                       read_snapshot, snapshot};
    return expression_run(expression, &inputs, cfa, result);
}
