/*
 * What pyweft tells the agent to do with one module. Plans are made outside the target, from the
 * module's file, so the agent needs no disassembler and no DWARF reader.
 *
 * A plan is one block: this header, then arrays at the offsets that it gives. It holds no address
 * of any one process. The agent copies it close to the module, applies the fixups, and makes it
 * executable, since its stubs are code.
 */
#pragma once

#include "abi/trace/trace_event.h"

enum plan_request {
    ASK_PLANS = ASK_NATIVE, /* plan_query[] -> plan_offer[], in the same order */
    ASK_PLAN_BYTES,         /* plan_part -> as much of the plan from there on as fits */
    ASK_PLAN_FAILED,        /* plan_failure -> nothing */
};

struct plan_query {
    uint64_t code;       /* an address in the module's first executable segment */
    uint64_t is_program; /* as opposed to a library */
};

struct plan_offer {
    uint32_t module; /* pyweft's number for it, from 1; 0 if its file could not be read */
    uint32_t size;   /* 0 if nothing in it is traced */
};

struct plan_part {
    uint32_t module, offset;
};

struct plan_failure {
    uint32_t module;
    int32_t errnum; /* EILSEQ if the code in memory differs from the file's */
};

struct plan_array {
    uint32_t offset, count;
};

enum {
    PLAN_ALIGNMENT = 64 /* of its stubs, which follow the header */
};

struct patch_plan {
    uint64_t hook;            /* what stubs call; the agent fills it in */
    uint64_t marks;           /* enum call_mark: those of any of its functions */
    struct plan_array fixups; /* struct plan_fixup */
    struct plan_array sites;  /* struct patch_site, in the order in which to write them */
    struct plan_array hooked; /* struct hooked_function, ascending */
};

/* Beside those of enum trace_function_flag. */
enum traced_flag {
    TRACED_VALUES = FUNCTION_ARGUMENTS | FUNCTION_RESULT,
    /* It goes by its caller's address, as dlopen does, so it must not be left a thunk. No more. */
    TRACED_GUARDS = 1 << 5,
    /* It jumps back to its own first instruction, which is no new call. */
    TRACED_LOOPS = 1 << 6,
    /* The interpreter calls pyweft's hooks through it. Neither it nor its callees are recorded. */
    TRACED_MUTES = 1 << 7,
};

struct planned_function {
    uint32_t id; /* 0 if it is not to be recorded */
    /* If it is the rest of a function whose start was inlined elsewhere: that function's id. */
    uint32_t owner;
    int32_t
        values;    /* from this struct to the value_spec of each argument, and then of the result */
    uint8_t marks; /* enum call_mark */
    uint8_t flags;
    uint8_t argument_count;
};

/* A function that calls mcount or the like by itself. */
struct hooked_function {
    uint64_t start; /* the agent adds the module's bias */
    uint32_t size;
    uint32_t frame_base; /* how mcount finds its return address; see agent/native/arch/ */
    struct planned_function function;
};

/* On AArch64 a frame_base is how far below the CFA the frame record lies, with these; or 0. */
enum {
    FRAME_SIGNED_A = 1, /* the return address is signed with that key */
    FRAME_SIGNED_B = 2,
    FRAME_SIGNED = FRAME_SIGNED_A | FRAME_SIGNED_B,
};

enum fixup_kind {
    FIXUP_RELATIVE, /* 32 bits: add the module's bias, and subtract the plan's address */
    FIXUP_JUMP,     /* the same for a jump, whose distance may be a field of its 32 bits */
    FIXUP_BACKWARD, /* the opposite, for a jump */
    FIXUP_ABSOLUTE, /* 64 bits: add the module's bias */
};

struct plan_fixup {
    uint32_t offset; /* in the plan */
    uint32_t kind;
};

enum {
    PATCH_SIZE_LIMIT = 7
};

/* Bytes to replace in the module's code. A fixup makes `after` lead to the stub. */
struct patch_site {
    uint64_t address; /* the module's own */
    uint8_t size;
    uint8_t before[PATCH_SIZE_LIMIT], after[PATCH_SIZE_LIMIT];
};

enum {
    STUB_MAGIC = 0x7477,
    STUB_STEP_LIMIT = 5,
    STUB_STEP_PUSHED = 0x80, /* in `as`: a return address has been pushed besides */
    STUB_CODE_SIZE = 32,
};

/*
 * Where a patched function jumps to. The code calls the hook, runs the instructions that the patch
 * displaced, and jumps back. The rest lets an unwinder take a PC in it for one in the function.
 */
struct stub_block {
    struct planned_function function;
    int32_t origin; /* from the block to the patched instruction */
    uint16_t magic;
    /* From code[at[i]] on, the stack is as at origin + as[i]. Before at[0] it is as at origin. */
    uint8_t at[STUB_STEP_LIMIT], as[STUB_STEP_LIMIT];
    uint8_t code[STUB_CODE_SIZE];
};

_Static_assert(sizeof(struct stub_block) == PLAN_ALIGNMENT, "a PC rounds down to its stub");
