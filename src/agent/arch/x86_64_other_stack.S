/* agent_call_on_stack, of agent/arch.h. */

	.text
	.globl	agent_call_on_stack
	.hidden	agent_call_on_stack
	.type	agent_call_on_stack, @function
agent_call_on_stack:
	.cfi_startproc
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	%rdx, %rsp
	call	*%rsi
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	agent_call_on_stack, . - agent_call_on_stack

	.section .note.GNU-stack, "", @progbits
