/*
 * The ways into the native hooks.
 *
 * Each keeps the flags and every general register but x16 and x17, which any call may lose: gcc
 * keeps values in any other that it knows a callee to leave alone (-fipa-ra). The C code behind
 * them touches no vector register.
 */
#include "abi/trace/patch_thunks.h"

/* A frame record, then a struct hook_registers. */
#define REGISTERS 16
#define SLOT (REGISTERS + 20 * 8)
#define FRAME_SIZE (SLOT + 32)

.macro each_pair operation
	\operation x0, x1, [sp, #REGISTERS + 0 * 8]
	\operation x2, x3, [sp, #REGISTERS + 2 * 8]
	\operation x4, x5, [sp, #REGISTERS + 4 * 8]
	\operation x6, x7, [sp, #REGISTERS + 6 * 8]
	\operation x8, x9, [sp, #REGISTERS + 8 * 8]
	\operation x10, x11, [sp, #REGISTERS + 10 * 8]
	\operation x12, x13, [sp, #REGISTERS + 12 * 8]
	\operation x14, x15, [sp, #REGISTERS + 14 * 8]
.endm

.macro save
	stp	x29, x30, [sp, #-FRAME_SIZE]!
	.cfi_def_cfa_offset FRAME_SIZE
	.cfi_offset x29, -FRAME_SIZE
	.cfi_offset x30, -FRAME_SIZE + 8
	mov	x29, sp
	each_pair stp
	mrs	x16, nzcv
	str	x17, [sp, #REGISTERS + 17 * 8]
	stp	x18, x16, [sp, #REGISTERS + 18 * 8]
	add	x16, sp, #FRAME_SIZE
	stp	x30, x16, [sp, #SLOT]
.endm

/* LR gets what the slot holds now. */
.macro restore
	ldp	x18, x16, [sp, #REGISTERS + 18 * 8]
	msr	nzcv, x16
	ldr	x17, [sp, #REGISTERS + 17 * 8]
	each_pair ldp
	ldr	x30, [sp, #SLOT]
	ldr	x29, [sp], #FRAME_SIZE
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
.endm

.macro function name
	.globl	\name
	.type	\name, %function
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size	\name, . - \name
.endm

	.text

/* A stub jumps here, with LR and SP as at the traced function's entry, and goes on at x17. */
function native_patch_entry
	.hidden	native_patch_entry
	save
	mov	x0, x17
	add	x1, sp, #SLOT
	add	x2, sp, #REGISTERS
	bl	native_on_patch
	restore
	br	x17
end native_patch_entry

/* From a thunk, with the real return address in x17. Only `ret` may go there under BTI. */
function native_return
	.hidden	native_return
	.cfi_register x30, x17
	mov	x30, x17
	.cfi_restore x30
	save
	add	x0, sp, #SLOT
	add	x1, sp, #REGISTERS
	bl	native_on_return
	restore
	ret
end native_return

/* These go by their caller's address, so the real one must get LR just as it is. */
.macro loader_function name, number
function \name
	save
	add	x2, sp, #SLOT
	mov	w3, #\number
	bl	native_before_loader
	str	x0, [sp, #REGISTERS + 17 * 8]
	restore
	br	x17
end \name
.endm

	loader_function dlsym, 0
	loader_function dlopen, 1
	loader_function dlmopen, 2

/*
 * The thunks. LR holds the address of one for as long as it runs, or is returned to. One set of
 * unwind rules serves them all, so that exceptions, thread cancellation and debuggers pass through
 * with whatever unwinder they use:
 *
 *     CFA = SP + 4
 *     SP' = CFA - 4
 *     LR' = the word that the thunk loads, found from the distance in its last four bytes
 *
 * The 4 is there because libgcc tells frames apart by their CFA, and would take a thunk without a
 * frame for the caller that has the handler.
 */
	.section THUNK_SECTION, "ax", %progbits
function native_thunks
	.hidden	native_thunks
	.cfi_def_cfa_offset 4
	/* val_expression sp: CFA - 4 */
	.cfi_escape 0x16, 31, 2, 0x34, 0x1c
	/* expression x30: at = (x30 less any signature in its top 16 bits) + 12; at + *(uint32_t *)at */
	.cfi_escape 0x10, 30, 12, 0x8e, 0, 0x40, 0x24, 0x40, 0x25, 0x23, 12, 0x12, 0x94, 4, 0x22
	.set	offset, 0
	.rept	THUNK_COUNT
	adrp	x17, native_returns + offset
	ldr	x17, [x17, #:lo12:native_returns + offset]
	b	native_return
	.inst	0
	.reloc	. - 4, R_AARCH64_PREL32, native_returns + offset
	.set	offset, offset + THUNK_SIZE
	.endr
end native_thunks

	.section THUNK_TABLE_SECTION, "aw", %nobits
	.globl	native_returns
	.hidden	native_returns
	.p2align 6
native_returns:
	.zero	THUNK_COUNT * THUNK_SIZE

	.section .note.GNU-stack, "", %progbits
