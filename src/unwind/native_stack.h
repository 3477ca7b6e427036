/* The native frames of a snapshot, as unwinding finds them. */
#pragma once

#include "base/vector.h"
#include "capture/loss.h"
#include "unwind/rule.h"

struct native_frame {
    struct location *location;
    uint64_t pc;
    uint64_t sp, cfa; /* its part of the stack; empty for the last one, and for a signal frame */
    uint64_t fp;      /* 0 if it is unknown */
    frame_step step;  /* 0 if no step is sure to lead to its caller */
    bool is_eval;     /* set by weaving */
    bool may_lack_callers; /* the search for its caller passed over other return addresses */
};

/* A zeroed one is empty. */
struct native_stack {
    enum unwind_method method;          /* its owner may set this */
    VECTOR(struct native_frame) frames; /* innermost first */
    enum loss_cause loss;               /* why it stops short of the thread's root, if it does */
    uint64_t unknown_pc; /* for LOSS_UNKNOWN_CODE: the address that is in no mapping, or 0 */
    bool inferred;       /* a caller was found by search, or by a frame pointer on a guess */
    bool has_own_root;   /* it is a fiber's, and starts where that does */
    bool is_misled;      /* the kernel's walk does not fit the code, so the rest is missing */
};
