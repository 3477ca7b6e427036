/* All that is known of one code address, worked out when a stack first passes through it. */
#pragma once

#include "capture/write/writer.h"
#include "symbols/tables/table_names.h"
#include "target/module.h"
#include "unwind/rule.h"

enum {
    FIRST_MINOR_WITH_JIT = 13
};

struct location {
    struct rule rule;
    frame_step step;     /* the rule in short, if it can be put that way */
    frame_step jit_step; /* in a call of _PyJIT_Entry: what leads here from the code that it runs */
    /* In an indirect call that may run the JIT's code, by the eval function of 3.13 or 3.14 or by
     * one of its tail-call handlers; or 0. */
    uint32_t eval_frame_size;
    struct module *module;
    uint64_t address;  /* the module's own */
    uint64_t function; /* where the function around it starts, or 0 */
    bool in_eval;      /* in _PyEval_EvalFrameDefault or its cold part */
    /* Nothing can return to the next address by itself. Known where code ends or has no rule. */
    bool is_not_a_call;
    bool ends_before_function; /* one with unwind tables starts at the next address */
    bool is_thunk;             /* see detours.h */
    /* In _PyJIT_Entry, or in an opcode's handler of a tail-call interpreter. Set on naming. */
    bool leads_to_jit;
    bool is_examined, is_trampoline; /* see without_tables.c */
    frame_id frames[2];              /* without and with FRAME_EVAL; 0 until needed */
};

/*
 * Lives as long as the module, or until location_forget_all. For a caller, `address` is one less
 * than the return address.
 */
struct location *location_get(struct module *module, uint64_t address);

/* In bytes, with the return address, for a location whose rule is simple. */
uint32_t location_frame_size(const struct location *location);

/* For when the writer starts anew. */
void location_forget_all(struct module *module);

/* If `address` is in the agent's thunks: where their table is, and how far into them it lies. */
bool location_find_thunk(struct module *module, uint64_t address, uint64_t *table,
                         uint64_t *offset);

/* Describes the module in the capture, if that is yet to be done. */
module_id location_module_id(struct module *module, struct capture_writer *writer);

/* Whether the module is stripped, and has not been given names by location_add_names. */
bool location_wants_names(struct module *module);

/* Takes over `names`, for functions that have no symbol. Frames that are written get them too. */
void location_add_names(struct module *module, struct capture_writer *writer,
                        struct table_names *names);

/* All locations of a module must be used with the same writer. */
frame_id location_name(struct location *location, struct capture_writer *writer, bool is_eval);

static inline frame_id location_frame(struct location *location, struct capture_writer *writer,
                                      bool is_eval)
{
    return location->frames[is_eval] ? location->frames[is_eval]
                                     : location_name(location, writer, is_eval);
}
