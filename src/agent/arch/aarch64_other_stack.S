/* agent_call_on_stack, of agent/arch.h. */

	.text
	.globl	agent_call_on_stack
	.hidden	agent_call_on_stack
	.type	agent_call_on_stack, %function
	.p2align 2
agent_call_on_stack:
	.cfi_startproc
	stp	x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov	x29, sp
	.cfi_def_cfa_register x29
	mov	sp, x2
	blr	x1
	mov	sp, x29
	ldp	x29, x30, [sp], #16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size	agent_call_on_stack, . - agent_call_on_stack

	.section .note.GNU-stack, "", %progbits
