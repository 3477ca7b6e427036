/*
 * The ways into the native hooks.
 *
 * Each keeps every general register, not only those that the ABI names: gcc keeps values in any
 * that it knows a callee to leave alone (-fipa-ra). For the same reason the stack may be out of
 * alignment. They keep the flags too, in which hand-written assembly may pass a carry. The C code
 * behind them touches no vector register.
 */
#include "abi/trace/patch_thunks.h"

/* Leaves a struct hook_registers at SP. `cfa` is how far the CFA was above SP before. */
.macro save cfa
	push	%rbp
	.cfi_def_cfa_offset \cfa + 8
	.cfi_offset %rbp, -(\cfa + 8)
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	push	%rax
	lahf
	seto	%al
	push	%rax
	sub	$14 * 8, %rsp
	and	$-16, %rsp
	mov	-8(%rbp), %rax
	mov	%rax, 0 * 8(%rsp)
	mov	%rdx, 1 * 8(%rsp)
	mov	%rcx, 2 * 8(%rsp)
	mov	%rsi, 4 * 8(%rsp)
	mov	%rdi, 5 * 8(%rsp)
	mov	%r8, 8 * 8(%rsp)
	mov	%r9, 9 * 8(%rsp)
	mov	%r10, 10 * 8(%rsp)
	mov	%r11, 11 * 8(%rsp)
.endm

.macro restore cfa
	mov	-16(%rbp), %rax
	add	$0x7f, %al /* overflows if it is 1 */
	sahf
	mov	0 * 8(%rsp), %rax
	mov	1 * 8(%rsp), %rdx
	mov	2 * 8(%rsp), %rcx
	mov	4 * 8(%rsp), %rsi
	mov	5 * 8(%rsp), %rdi
	mov	8 * 8(%rsp), %r8
	mov	9 * 8(%rsp), %r9
	mov	10 * 8(%rsp), %r10
	mov	11 * 8(%rsp), %r11
	leave
	.cfi_def_cfa %rsp, \cfa
	.cfi_restore %rbp
.endm

.macro function name
	.globl	\name
	.type	\name, @function
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size	\name, . - \name
.endm

	.text

/*
 * From a stub:   SP + 8   the traced function's return slot
 *                SP       an address in the stub
 *
 * The unwind rules pass over the stub, which has none of its own.
 */
function native_patch_entry
	.hidden	native_patch_entry
	.cfi_def_cfa_offset 16
	save	16
	mov	8(%rbp), %rdi
	lea	16(%rbp), %rsi
	mov	%rsp, %rdx
	call	native_on_patch
	restore	16
	ret
end native_patch_entry

/* -pg -mfentry: the stack is the same, as this is the function's first instruction. */
function __fentry__
	save	8
	mov	8(%rbp), %rdi
	lea	16(%rbp), %rsi
	mov	%rsp, %rdx
	call	native_on_mcount
	restore	8
	ret
end __fentry__

/* -pg: called after the prologue, so the return slot has to be found from the frame pointer. */
function mcount
	save	8
	mov	(%rbp), %rax
	mov	%rax, 6 * 8(%rsp)
	mov	%r13, 13 * 8(%rsp)
	mov	8(%rbp), %rdi
	xor	%esi, %esi
	mov	%rsp, %rdx
	call	native_on_mcount
	restore	8
	ret
end mcount

	.globl	_mcount
	.type	_mcount, @function
	.set	_mcount, mcount

/*
 * From a thunk, which has put the real return address back in its slot, at SP. The function's own
 * `ret` has used up the architecture's prediction for this call, so leaving by another would spoil
 * those of all the callers.
 */
function native_return
	.hidden	native_return
	save	8
	lea	8(%rbp), %rdi
	mov	%rsp, %rsi
	call	native_on_return
	restore	8
	lea	8(%rsp), %rsp
	.cfi_def_cfa_offset 0
	jmp	*-8(%rsp)
end native_return

/* These go by their caller's address, so the real one must get the stack just as it is. */
.macro loader_function name, number
function \name
	save	8
	lea	8(%rbp), %rdx
	mov	$\number, %ecx
	call	native_before_loader
	mov	%rax, 11 * 8(%rsp)
	restore	8
	jmp	*%r11
end \name
.endm

	loader_function dlsym, 0
	loader_function dlopen, 1
	loader_function dlmopen, 2

/*
 * The thunks. One set of unwind rules serves them all, so that exceptions, thread cancellation and
 * debuggers pass through with whatever unwinder they use:
 *
 *     CFA = SP + 4, and 8 more after the push
 *     SP' = CFA - 4
 *     PC' = the word that the thunk pushes, found from the displacement in that instruction
 *
 * The 4 is there because libgcc tells frames apart by their CFA, and would take a thunk without a
 * frame for the caller that has the handler.
 */
	.section THUNK_SECTION, "ax", @progbits
function native_thunks
	.hidden	native_thunks
	/* def_cfa_expression: rsp + 4 + ((rip & 15) != 0) * 8 */
	.cfi_escape 0x0f, 11, 0x77, 4, 0x80, 0, 0x3f, 0x1a, 0x30, 0x2e, 0x33, 0x24, 0x22
	/* val_expression rsp: CFA - 4 */
	.cfi_escape 0x16, 7, 2, 0x34, 0x1c
	/* expression rip: thunk = rip & -16; thunk + *(uint32_t *)(thunk + 2) + 6 */
	.cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x12, 0x23, 2, 0x94, 4, 0x22, 0x23, 6
	.set	offset, 0
	.rept	THUNK_COUNT
	push	native_returns + offset(%rip)
	jmp	native_return
	.fill	5, 1, 0xcc
	.set	offset, offset + THUNK_SIZE
	.endr
end native_thunks

	.section THUNK_TABLE_SECTION, "aw", @nobits
	.globl	native_returns
	.hidden	native_returns
	.p2align 6
native_returns:
	.zero	THUNK_COUNT * THUNK_SIZE

	.section .note.GNU-stack, "", @progbits
