/* Unwinds this program's own stack, through frames written to be awkward. */
#include <fcntl.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "recorder.h"
#include "unit.h"
#include "unwind/rule.h"

typedef void callback(void);
void with_frame_pointer(callback *next);
void without_tables(callback *next);
void with_aligned_stack(callback *next);
void read_registers(struct registers *registers);

/* Each of the first three calls `next`, from a frame full of dead return addresses. */
__asm__(
    ".macro begin name\n"
    ".text; .globl \\name; .type \\name, @function; \\name:\n"
    ".endm\n"
    ".macro litter\n"
    "    lea .Ldead(%rip), %rax; mov %rax, 8(%rsp); mov %rax, 24(%rsp)\n"
    ".endm\n"

    "begin never_called\n"
    "    call never_called\n"
    ".Ldead: ret\n"
    ".size never_called, .-never_called\n"

    "begin with_frame_pointer\n"
    "    .cfi_startproc\n"
    "    push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
    "    mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
    "    sub $64, %rsp; litter\n"
    "    call *%rdi\n"
    "    leave; .cfi_def_cfa %rsp, 8\n"
    "    ret\n"
    "    .cfi_endproc\n"
    ".size with_frame_pointer, .-with_frame_pointer\n"

    "begin without_tables\n" /* in the manner of OpenBLAS's kernels */
    "    sub $104, %rsp; mov %rbx, (%rsp); mov %rsp, %rbx\n"
    "    sub $8192, %rsp; and $-4096, %rsp; litter\n"
    "    call *%rdi\n"
    "    mov %rbx, %rsp; mov (%rsp), %rbx; add $104, %rsp\n"
    "    ret\n"
    ".size without_tables, .-without_tables\n"

    "begin with_aligned_stack\n" /* in the manner of OpenSSL's: CFA = *(rsp + 40) + 8 */
    "    .cfi_startproc\n"
    "    mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
    "    sub $128, %rsp; and $-64, %rsp; mov %rax, 40(%rsp)\n"
    "    .cfi_escape 0x0f, 5, 0x77, 40, 0x06, 0x23, 8\n"
    "    litter\n"
    "    call *%rdi\n"
    "    mov 40(%rsp), %rsp; .cfi_def_cfa %rsp, 8\n"
    "    ret\n"
    "    .cfi_endproc\n"
    ".size with_aligned_stack, .-with_aligned_stack\n"

    "begin read_registers\n" /* as they are after it returns */
    "    mov %rbx, 3*8(%rdi); mov %rbp, 6*8(%rdi)\n"
    "    mov %r12, 12*8(%rdi); mov %r13, 13*8(%rdi); mov %r14, 14*8(%rdi); mov %r15, 15*8(%rdi)\n"
    "    lea 8(%rsp), %rax; mov %rax, 7*8(%rdi); mov (%rsp), %rax; mov %rax, 16*8(%rdi)\n"
    "    ret\n"
    ".size read_registers, .-read_registers\n");

static struct recorder recorder;

__attribute__((noinline)) static void leaf(void)
{
    static struct registers registers;
    read_registers(&registers);
    registers.known = REGISTERS_ALL;
    recorder_copy(&recorder, &registers);
    __asm__ volatile(""); /* no tail call */
}

__attribute__((noinline)) static void outer(void (*middle)(callback *))
{
    recorder_init(&recorder, getpid());
    middle(leaf);
    __asm__ volatile("");
}

/* Decodes what `outer` copied. The frames of cmocka lie between `head` and `tail`. */
static void expect(const char *head, const char *tail, enum loss_cause loss, uint32_t flags)
{
    struct decoded decoded = recorder_decode(&recorder);
    recorder_finish(&recorder);
    auto_free char *text = recorder_stack(&recorder, decoded.stack, ~0u);
    recorder_deinit(&recorder);
    if (!starts_with(text, head) || !ends_with(text, tail))
        fail_msg("expected %s ... %s, got %s", head, tail, text);
    assert_int_equal(decoded.loss, loss);
    assert_int_equal(decoded.flags, flags);
}

TEST(follows_a_frame_pointer_rule)
{
    outer(with_frame_pointer);
    expect("_start;", ";follows_a_frame_pointer_rule;outer;with_frame_pointer;leaf", LOSS_NONE, 0);
}

TEST(follows_an_expression)
{
    outer(with_aligned_stack);
    expect("_start;", ";follows_an_expression;outer;with_aligned_stack;leaf", LOSS_NONE, 0);
}

TEST(searches_past_code_without_tables)
{
    outer(without_tables);
    expect("_start;", ";searches_past_code_without_tables;outer;without_tables;leaf", LOSS_NONE,
           SAMPLE_INFERRED);
}

TEST(searches_when_the_frame_pointer_is_unknown)
{
    outer(with_frame_pointer);
    /* Start in the middle frame, as if it had blocked: `leaf` may have saved the frame pointer. */
    struct snapshot *snapshot = &recorder.outside.snapshot;
    const struct native_stack *stack =
        decoder_unwind(recorder.tracker->decoder, &recorder.thread->process->space, snapshot);
    snapshot->registers = (struct registers){
        .value =
            {[REGISTER_SP] = stack->frames.data[1].sp, [REGISTER_PC] = stack->frames.data[1].pc},
        .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC),
    };
    expect("_start;", ";searches_when_the_frame_pointer_is_unknown;outer;with_frame_pointer",
           LOSS_NONE, SAMPLE_INFERRED);
}

TEST(a_short_copy_keeps_the_leaf_below_a_gap)
{
    outer(with_frame_pointer);
    struct snapshot *snapshot = &recorder.outside.snapshot;
    const struct native_stack *stack =
        decoder_unwind(recorder.tracker->decoder, &recorder.thread->process->space, snapshot);
    snapshot->stacks[0].size = stack->frames.data[2].sp - snapshot->stacks[0].start;
    const char *whole = "[native frames missing];outer;with_frame_pointer;leaf";
    expect(whole, whole, LOSS_STACK_UNREADABLE, 0);
}

TEST(fini_has_a_rule_at_each_instruction)
{
    struct elf_file file;
    GElf_Shdr fini;
    assert_null(elf_file_open(open("/proc/self/exe", O_RDONLY), "self", &file));
    assert_true(elf_file_section(&file, ".fini", &fini));
    const int from_end[] = {9, 5, 1}, cfa_offsets[] = {8, 16, 8};
    for (size_t i = 0; i < ARRAY_SIZE(from_end); i++) {
        struct rule rule = {.kind = RULE_NONE};
        arch_supply_rule(&file, fini.sh_addr + fini.sh_size - (uint64_t)from_end[i], &rule);
        assert_int_equal(rule.kind, RULE_SIMPLE);
        assert_int_equal(rule.cfa_offset, cfa_offsets[i]);
    }
    elf_file_deinit(&file);
}

TEST(a_wild_pc_is_only_a_gap)
{
    outer(with_frame_pointer);
    recorder.outside.snapshot.registers.value[REGISTER_PC] = 0x1234;
    expect("[native frames missing]", "[native frames missing]", LOSS_UNKNOWN_CODE, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_a_frame_pointer_rule),
        cmocka_unit_test(follows_an_expression),
        cmocka_unit_test(searches_past_code_without_tables),
        cmocka_unit_test(searches_when_the_frame_pointer_is_unknown),
        cmocka_unit_test(a_short_copy_keeps_the_leaf_below_a_gap),
        cmocka_unit_test(fini_has_a_rule_at_each_instruction),
        cmocka_unit_test(a_wild_pc_is_only_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
