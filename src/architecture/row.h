/* How to get from a frame to its caller at one address, whichever source says so. */
#pragma once

#include <elfutils/libdw.h>

#include "architecture/frame_state.h"

enum place_kind {
    PLACE_SAME,       /* the register is as the caller left it */
    PLACE_LOST,       /* of a return address: there is no caller */
    PLACE_SAVED,      /* *(CFA + offset) */
    PLACE_CFA,        /* CFA + offset */
    PLACE_REGISTER,   /* slot + offset */
    PLACE_EXPRESSION, /* as libdw gives it */
};

struct place {
    uint8_t kind, slot;
    int64_t offset;
    Dwarf_Op *operations; /* they live as long as the tables */
    size_t count;
};

enum row_source {
    ROW_DWARF,
    ROW_EXIDX,    /* holds between the prologue and the epilogue */
    ROW_PROLOGUE, /* a guess */
};

struct frame_row {
    enum row_source source;
    struct place cfa, registers[SLOT_COUNT];
    uint8_t return_slot;
    bool is_signal_frame; /* its "caller" was interrupted, and did not call */
    uint64_t end;         /* of the addresses that it is for */
};

/* That of a function's first instruction, on an architecture with a link register. */
static inline struct frame_row row_at_entry(enum row_source source, uint8_t sp, uint8_t link)
{
    return (struct frame_row){
        source, {PLACE_REGISTER, .slot = sp}, .return_slot = link, .end = UINT64_MAX};
}
