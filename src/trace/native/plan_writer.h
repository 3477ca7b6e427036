/* Lays out a plan (abi/trace/patch_plan.h). A zeroed writer is empty. */
#pragma once

#include "base/buffer.h"
#include "trace/native/arch.h"
#include "trace/native/rules.h"

struct plan_writer {
    VECTOR(struct stub_block) stubs;
    VECTOR(struct hooked_function) hooked;
    VECTOR(struct patch_site) sites;
    VECTOR(struct plan_fixup) fixups;
    VECTOR(struct plan_fixup) site_fixups; /* their offsets count from the first site */
    VECTOR(struct value_spec) specs;
};

void plan_writer_deinit(struct plan_writer *writer);

/* Where the next patch's stub will be. */
uint32_t plan_writer_stub_offset(const struct plan_writer *writer);

/* Returns the number of its stub, whose `function` is still to be filled in. */
size_t plan_writer_add_patch(struct plan_writer *writer, const struct patch *patch);

/* Sets the function's `values`, `argument_count` and their flags. */
void plan_writer_add_values(struct plan_writer *writer, const struct value_list *values,
                            bool has_arguments, struct planned_function *function);

/* Leaves `plan` empty if there is nothing to do. */
void plan_writer_finish(const struct plan_writer *writer, struct buffer *plan);
