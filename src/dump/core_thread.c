#include "dump/core_thread.h"

#include <sys/syscall.h>

#include "dump/copy.h"
#include "ptrace/restart.h"
#include "target/core.h"

enum {
    ERROR_LIMIT = 4096, /* a result of less than this, either way, is no address */
    THREAD_LIMIT = 1 << 16,
};

/* The instruction of a system call that starts at `address`, or with `ends` that ends there. */
static const struct instruction *find_call(const struct core *core, uint64_t address, bool ends,
                                           const struct frame_state *state, uint64_t *bits)
{
    const struct architecture *arch = core->arch;
    for (const struct instruction *each = arch->system_call.instructions; each->size; each++) {
        uint8_t bytes[sizeof *bits];
        uint64_t start = address - (ends ? each->size : 0);
        struct cursor code = cursor_make(bytes, core_read(core, start, bytes, each->size));
        if (architecture_matches(arch, code, each) &&
            (!arch->registers.status || state->is_thumb == (each->size == 2))) {
            *bits = architecture_take(arch, &code, each->size) & ~each->mask;
            return each;
        }
    }
    return NULL;
}

/*
 * Only x86-64 records that a thread is in a system call. Elsewhere it stands after the instruction,
 * or on it if the call was to be made again. Of the calls, only futex is told from the others.
 */
static bool read_call(const struct core *core, const struct core_thread *thread,
                      const struct frame_state *state, struct system_call *call)
{
    const struct architecture *arch = core->arch;
    const struct call_convention *convention = &arch->system_call;
    int unused_bits = 64 - 8 * arch->word_size;
    uint64_t number = 0, raw = architecture_register(arch, thread->registers, convention->result);
    long result = (long)(raw << unused_bits) >> unused_bits;
    bool is_small = result > -ERROR_LIMIT && result < ERROR_LIMIT;
    bool was_interrupted = is_small && is_interruption(-labs(result));
    *call = (struct system_call){.number = -1};
    if (!find_call(core, state->pc, false, state, &number) &&
        (!find_call(core, state->pc, true, state, &number) ||
         (thread == core->threads.data && !was_interrupted))) /* as after sending itself a signal */
        return false;

    if (!number)
        number = architecture_register(arch, thread->registers, convention->number);
    for (size_t i = 0; i < ARRAY_SIZE(convention->arguments); i++)
        call->arguments[i] =
            architecture_register(arch, thread->registers, convention->arguments[i]);
    if (was_interrupted && convention->first_argument_copy)
        call->arguments[0] =
            architecture_register(arch, thread->registers, convention->first_argument_copy);
    if (number == convention->futex)
        call->number = SYS_futex;
    return true;
}

/*
 * Before 3.11 a thread state has no thread id. But C libraries keep a thread's control block at the
 * top of its stack, other than the first thread's, whose state is the oldest.
 */
static uint64_t find_thread_pointer(const struct process *process, pid_t tid, uint64_t sp)
{
    const struct python_process *python = &process->interpreter.process;
    const struct python_layout *layout = &python->layout;
    struct memory memory = process_memory(process);
    if (layout->thread_native_id)
        return interpreter_thread_pointer(&process->interpreter, memory, tid);

    const struct core_segment *stack = core_segment_at(process->core, sp);
    uint64_t interpreter = memory_follow(memory, python->runtime, layout->runtime_interpreters);
    uint64_t state = memory_follow(memory, interpreter, layout->interpreter_threads);
    uint64_t nearest = 0, pointer = 0;
    for (int count = 0; state && count < THREAD_LIMIT; count++) {
        pointer = memory_follow(memory, state, layout->thread_pthread);
        if (stack && pointer > sp && pointer - stack->start < stack->size &&
            (!nearest || pointer < nearest))
            nearest = pointer;
        state = memory_follow(memory, state, layout->thread_next);
    }
    return nearest ? nearest : tid == process->pid ? pointer : 0;
}

void dump_copy_core_thread(struct dump *dump, struct process *process,
                           const struct core_thread *thread, struct dump_thread *copy)
{
    const struct core *core = dump->core;
    const struct architecture *arch = core->arch;
    struct frame_state state = architecture_read_registers(arch, thread->registers);
    struct stopped_thread stopped = {0};
    struct registers *registers = &stopped.registers;
    struct system_call call;
    bool is_blocked = false;
    if (core->is_native) {
        elf_gregset_t set;
        memcpy(set, thread->registers.position, sizeof set);
        arch_parse_thread(set, &stopped);
        call = interrupted_call(&stopped);
    } else {
        is_blocked = read_call(core, thread, &state, &call);
        registers->value[REGISTER_PC] = state.pc;
        registers->value[REGISTER_SP] = state.value[arch->sp];
        registers->value[arch_syscall_arguments[0]] = call.arguments[0];
        registers->known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP);
    }
    if (!registers->thread_pointer) /* only x86-64's kernel has it among the registers */
        registers->thread_pointer =
            find_thread_pointer(process, thread->tid, state.value[arch->sp]);

    dump_copy_thread(dump, registry_thread(&dump->registry, thread->tid), registers, &call, copy);
    copy->state = state;
    if (is_blocked && copy->sample.state == STATE_CPU)
        copy->sample.state = STATE_BLOCKED;
}
