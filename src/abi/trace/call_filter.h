/*
 * Which calls -D, -t, -F, -N, -C and -H keep. The agent and the views both decide with this, so a
 * filter means the same when recording and when replaying.
 *
 * A function has marks, found once from the patterns. Each call has a scope, made on entry from its
 * caller's scope and its marks; keep it beside the call, and leaving needs nothing undone.
 *
 *     entry:  scope = call_filter_enter(filter, caller's scope, marks)
 *             if it has CALL_SCOPE_SHOWN and the filter does not defer, write the entry
 *     exit:   if the entry is not written, and call_filter_keeps(filter, scope, duration), write
 *             the unwritten entries of its callers that have CALL_SCOPE_SHOWN, then its own
 *             if the entry is written, write the exit
 *
 * A call that never returns is judged as if it ended when its thread did.
 */
#pragma once

#include "abi/types.h"

enum call_mark {
    CALL_MARK_ONLY = 1 << 0,    /* -F: only it and its callees; the depth counts anew from it */
    CALL_MARK_NEVER = 1 << 1,   /* -N: neither it nor its callees, whatever their marks */
    CALL_MARK_CALLERS = 1 << 2, /* -C: only it and the calls that lead to it */
    CALL_MARK_HIDE = 1 << 3,    /* -H: not it; its callees take its place and its depth */
};

/* A zeroed filter keeps every call. */
struct call_filter {
    uint64_t threshold; /* -t, in the unit of the durations that it is given */
    uint32_t depth;     /* -D, at most CALL_SCOPE_LEVELS; 0 is no limit */
    uint32_t marks;     /* those that any pattern gives */
};

typedef uint32_t call_scope;

enum {
    CALL_SCOPE_LEVELS = (1 << 28) - 1, /* how many levels of callees may still show */
    CALL_SCOPE_SHOWN = 1 << 28,        /* the call passes all that can be decided on entry */
    CALL_SCOPE_WANTED = 1 << 29,       /* it passes -C by itself */
    CALL_SCOPE_NEVER = 1 << 30,        /* nothing in it can show */
};

abi_inline call_scope call_filter_levels(const struct call_filter *filter)
{
    return filter->depth ? filter->depth : CALL_SCOPE_LEVELS;
}

/* Stands for the caller of a thread's outermost calls. */
abi_inline call_scope call_filter_root(const struct call_filter *filter)
{
    return filter->marks & CALL_MARK_ONLY ? 0 : call_filter_levels(filter);
}

abi_inline call_scope call_filter_enter(const struct call_filter *filter, call_scope caller,
                                        uint32_t marks)
{
    if ((caller & CALL_SCOPE_NEVER) || (marks & CALL_MARK_NEVER))
        return CALL_SCOPE_NEVER;
    call_scope levels =
        marks & CALL_MARK_ONLY ? call_filter_levels(filter) : caller & CALL_SCOPE_LEVELS;
    if (!levels || (marks & CALL_MARK_HIDE))
        return levels;
    bool wanted = !(filter->marks & ~marks & CALL_MARK_CALLERS);
    return (levels - 1) | CALL_SCOPE_SHOWN | (wanted ? CALL_SCOPE_WANTED : 0);
}

/* Whether entries must wait until the call, or one inside it, is known to be kept. */
abi_inline bool call_filter_defers(const struct call_filter *filter)
{
    return filter->threshold || (filter->marks & CALL_MARK_CALLERS);
}

/* Whether a call is kept for its own sake. One that is also keeps its shown callers. */
abi_inline bool call_filter_keeps(const struct call_filter *filter, call_scope scope,
                                  uint64_t duration)
{
    return (scope & CALL_SCOPE_WANTED) && duration >= filter->threshold;
}

/* Whether a function with these marks never shows and changes no scope: it needs no hook. */
abi_inline bool call_filter_ignores(uint32_t marks)
{
    return (marks & (CALL_MARK_HIDE | CALL_MARK_ONLY | CALL_MARK_NEVER)) == CALL_MARK_HIDE;
}
