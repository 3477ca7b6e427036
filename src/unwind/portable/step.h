/* One step from a frame to its caller, on any architecture. No read leaves the thread's stack. */
#pragma once

#include "architecture/tables.h"
#include "target/address_space.h"
#include "unwind/snapshot.h"

/* A thread to walk. Its stack is in `snapshot` or, if that is NULL, in the core of `space`. */
struct portable_walk {
    const struct architecture *arch;
    const struct address_space *space;
    const struct snapshot *snapshot;

    struct frame_state state;
    uint64_t low, high; /* the bounds of the stack that `state` is on */
    bool is_sp_inexact; /* a lower bound, as after a step by frame pointer */
};

/* Stands at a frame, and finds the bounds of its stack. */
void portable_start(struct portable_walk *walk, const struct frame_state *state);

/* Where the walk stands. For a caller that is inside the call, which may end its function. */
struct portable_place {
    struct module *module;                 /* NULL if no code is there */
    uint64_t address;                      /* the module's own */
    const struct frame_tables *tables;     /* or NULL */
    const struct function_range *function; /* or NULL */
};

struct portable_place portable_locate(const struct portable_walk *walk, uint64_t pc,
                                      bool is_interrupted);

/* Read once a module. NULL unless it is an ELF file for a known architecture. */
const struct frame_tables *portable_tables_of(struct module *module);

enum step_result {
    STEP_DONE,
    STEP_ROOT,
    STEP_UNKNOWN, /* a register is not known, or the result makes no sense */
    STEP_UNREADABLE,
};

/* Each of these leaves the walk as it was unless it gives STEP_DONE. */
enum step_result step_by_row(struct portable_walk *walk, const struct frame_row *row);

/* By the first of the architecture's layouts that leads to code. `link` gets the frame pointer
 * used.
 */
enum step_result step_by_frame_pointer(struct portable_walk *walk, uint64_t *link);

/* STEP_UNKNOWN unless the walk stands at one of the architecture's `signal_returns`. */
enum step_result step_out_of_signal(struct portable_walk *walk);

/* The same for any signal frame, those that have unwind tables too. It needs only PC and SP. */
bool portable_leave_signal_frame(struct portable_walk *walk);
