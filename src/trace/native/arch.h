/* What native tracing needs to know of the architecture. See arch/. */
#pragma once

#include "abi/trace/patch_plan.h"
#include "abi/trace/patch_values.h"
#include "trace/native/code.h"

/* Reading code. */

/* Sets the marks of all of the code. */
void arch_mark_code(struct module_code *code);

/* Whether the stack at its first instruction is as a call leaves it. */
bool arch_is_entered_by_call(const struct module_code *code,
                             const struct native_function *function);

/* Whether the compiler has left room for a patch at its start. */
bool arch_starts_with_nops(const struct module_code *code, const struct native_function *function);

/* Past what the compiler has put at its start for tracers, none of which changes a register. */
uint64_t arch_body_start(const struct module_code *code, const struct native_function *function,
                         bool has_mcount);

/* The `frame_base` of a function that may call mcount. */
uint32_t arch_frame_base(const struct module_code *code, const struct native_function *function);

/* Patching. */

/* False if only code that starts with nops can be patched. */
extern const bool arch_patches_any_code;

enum {
    PATCH_PIECE_LIMIT = 2,
    PATCH_FIXUP_LIMIT = 8,
};

/* How to divert one function. Offsets and jumps are as if its stub were at `stub_offset`. */
struct patch {
    struct stub_block stub;                      /* but for its `function` */
    struct plan_fixup fixups[PATCH_FIXUP_LIMIT]; /* of the stub */
    struct patch_site sites[PATCH_PIECE_LIMIT];
    size_t fixup_count, site_count;
    size_t jump_offset; /* of the FIXUP_BACKWARD in the first site's `after` */
    bool loops;         /* see TRACED_LOOPS */
};

/*
 * Takes the padding that it uses out of `code`. With `borrowing` it may use padding that belongs to
 * other functions, so try all of them without that first.
 */
enum refusal arch_make_patch(struct module_code *code, const struct native_function *function,
                             uint32_t stub_offset, bool borrowing, struct patch *patch);

/* The calling convention. */

/* Whether a function's arguments are still in their places when it calls mcount. */
extern const bool arch_mcount_has_arguments;

/* Hands out the places of a call's values, first to last. It starts zeroed. */
struct argument_cursor {
    unsigned integers, floats;
    int64_t stack;
};

enum scalar_kind {
    SCALAR_INTEGER,
    SCALAR_FLOAT,
    SCALAR_EXTENDED, /* long double */
    SCALAR_VECTOR,
};

struct scalar {
    uint32_t offset, size;
    enum scalar_kind kind;
};

/* A type, as far as it decides where a value goes. */
struct type_shape {
    uint64_t size, alignment;
    bool by_reference; /* a C++ class that may not be copied as bytes */
    bool is_complex;
    size_t count; /* above the array's size if the scalars did not fit */
    struct scalar scalars[16];
};

/* Both set `place` and `where`. The result comes first, as it may take a hidden argument. */
void arch_place_result(struct argument_cursor *cursor, const struct type_shape *shape,
                       struct value_spec *spec);
void arch_place_argument(struct argument_cursor *cursor, const struct type_shape *shape,
                         struct value_spec *spec);

/* The same for a register's name or DWARF number. False if no argument is passed in it. */
bool arch_place_named(const char *name, struct value_spec *spec);
bool arch_place_numbered(uint64_t number, struct value_spec *spec);

/* The names that arch_place_named takes, for a message. */
extern const char arch_register_names[];
