#include "unwind/weave.h"

/* The entries of one thread state, between its BEGIN and its END. */
struct chain {
    size_t first, end;
    size_t place; /* the index of a native frame near it, which orders the chains of a thread */
};

struct weaver {
    struct weave *weave;
    const struct python_layout *layout;
    const struct snapshot *snapshot;
    const struct python_entry *entries;
    struct native_frame *frames;
    size_t frame_count;
    bool reaches_root;
};

/* The frame, from `from` outwards, whose part of the stack holds `address`; or WEAVE_OUTSIDE. */
static size_t owner_of(const struct weaver *weaver, uint64_t address, size_t from)
{
    for (size_t i = from; i < weaver->frame_count; i++) {
        if (address >= weaver->frames[i].sp && address < weaver->frames[i].cfa)
            return i;
    }
    return WEAVE_OUTSIDE;
}

static size_t next_eval(const struct weaver *weaver, size_t from)
{
    for (size_t i = from; i < weaver->frame_count; i++) {
        if (weaver->frames[i].is_eval)
            return i;
    }
    return WEAVE_OUTSIDE;
}

/* Before 3.10 there is no marker, but whoever calls the eval function keeps the frame's address. */
static size_t outermost_mention(const struct weaver *weaver, uint64_t value)
{
    uint64_t word;
    for (size_t i = weaver->frame_count; value && i-- > 0;) {
        for (uint64_t at = weaver->frames[i].sp;
             at < weaver->frames[i].cfa && snapshot_read(weaver->snapshot, at, &word);
             at += sizeof word) {
            if (word == value)
                return i;
        }
    }
    return WEAVE_OUTSIDE;
}

static size_t place_of(const struct weaver *weaver, const struct chain *chain)
{
    if (weaver->layout->minor < 10)
        return outermost_mention(weaver, weaver->entries[chain->end].value);
    uint64_t marker = weaver->entries[chain->first - 1].value;
    for (size_t i = chain->first; !marker && i < chain->end; i++)
        marker = weaver->entries[i].kind == PYTHON_MARKER ? weaver->entries[i].value : 0;
    return owner_of(weaver, marker, 0);
}

/* Innermost first, and only those that are on this thread's stack. */
static size_t find_chains(const struct weaver *weaver, struct chain chains[PYTHON_STATE_LIMIT])
{
    size_t count = 0, first = 0, total = weaver->snapshot->python_count;
    for (size_t i = 0; i < total && count < PYTHON_STATE_LIMIT; i++) {
        if (weaver->entries[i].kind == PYTHON_BEGIN)
            first = i + 1;
        if (weaver->entries[i].kind != PYTHON_END || !first)
            continue;
        struct chain chain = {first, i, 0};
        uint16_t flags = weaver->entries[first - 1].flags;
        if (first > 1 || i + 1 < total || (flags & PYTHON_BORROWED))
            chain.place = place_of(weaver, &chain);
        /* A state that names this thread may be on loan to another, too. The last is the main one.
         */
        if (chain.place == WEAVE_OUTSIDE &&
            ((flags & PYTHON_BORROWED) || (weaver->reaches_root && i + 1 < total)))
            continue;
        weaver->weave->holds_gil |= flags & PYTHON_HOLDS_GIL;
        size_t at = count++;
        for (; at > 0 && chains[at - 1].place > chain.place; at--)
            chains[at] = chains[at - 1];
        chains[at] = chain;
    }
    return count;
}

static size_t next_free_frame(const struct weave *weave)
{
    size_t last = weave->groups.size ? vector_last(&weave->groups)->native : 0;
    return last == WEAVE_OUTSIDE ? last : last + (weave->groups.size > 0);
}

static bool is_in_libc(const struct native_frame *frame)
{
    const char *name = path_base(frame->location->module->path);
    return starts_with(name, "libc.") || starts_with(name, "libc-") ||
           starts_with(name, "libpthread") || starts_with(name, "ld-musl");
}

/*
 * Compilers such as Nuitka link frames with no call of the eval function. Those that have none
 * further out either go below `main`, or the thread's own function. No frame before `from` is free.
 */
static size_t place_without_eval(const struct weaver *weaver, size_t from)
{
    if (!weaver->reaches_root || from >= weaver->frame_count)
        return WEAVE_OUTSIDE;
    size_t at = weaver->frame_count - 1;
    for (at -= at > from; at > from && is_in_libc(&weaver->frames[at]);)
        at--;
    return at;
}

/* In the eval function's prologue the walker searches for a CFrame, and may find a leftover. */
static bool is_dead_cframe(const struct weaver *weaver, size_t owner)
{
    return weaver->layout->thread_cframe && owner != WEAVE_OUTSIDE && weaver->frames[0].is_eval &&
           !weaver->frames[owner].is_eval;
}

/* From 3.11: a group belongs to the native frame that holds its marker. */
static void weave_by_markers(const struct weaver *weaver, const struct chain *chain)
{
    struct weave *weave = weaver->weave;
    struct weave_group group = {.first = chain->first};
    for (size_t i = chain->first; i <= chain->end; i++) {
        const struct python_entry *entry = &weaver->entries[i];
        if (entry->kind == PYTHON_FRAME) {
            group.count++;
            continue;
        }
        size_t from = next_free_frame(weave);
        if (entry->kind == PYTHON_BROKEN) {
            /* From 3.13 the walker wants a marker at the root, which takes an eval call. */
            if (i + 1 == chain->end && group.count && weaver->reaches_root &&
                from != WEAVE_OUTSIDE && next_eval(weaver, from) == WEAVE_OUTSIDE)
                continue;
            group = (struct weave_group){.first = i + 1, .gap = LOSS_PYTHON_CHANGING};
            continue;
        }

        if (entry->kind == PYTHON_MARKER) {
            group.native = owner_of(weaver, entry->value, from);
            if (from == 0 && is_dead_cframe(weaver, group.native)) {
                group = (struct weave_group){.first = i + 1};
                continue;
            }
        } else {
            /* The marker was cut off or never reached, or C code linked a generator's frame. */
            group.native = next_eval(weaver, from);
            group.gap = entry->kind == PYTHON_CUT ? LOSS_DEPTH_LIMIT : group.gap;
            if (group.native == WEAVE_OUTSIDE && group.count && !group.gap)
                group.native = place_without_eval(weaver, from);
        }
        if (entry->kind != PYTHON_END || group.count || group.gap)
            vector_push(&weave->groups, group);
        if (group.native != WEAVE_OUTSIDE && entry->kind == PYTHON_MARKER)
            weaver->frames[group.native].is_eval = true;

        /* The frames on both sides of a cut may belong to one call. */
        if (weave->groups.size >= 2 && group.native == WEAVE_OUTSIDE &&
            entry->kind == PYTHON_MARKER) {
            const struct weave_group *inner = vector_last(&weave->groups) - 1;
            if (inner->gap == LOSS_DEPTH_LIMIT)
                vector_last(&weave->groups)->native = owner_of(weaver, entry->value, inner->native);
        }
        group = (struct weave_group){.first = i + 1};
    }
}

/* 3.10 has a CFrame on the stack for each call, though it does not say which frame the call runs.
 */
static void mark_cframes(const struct weaver *weaver, uint64_t cframe)
{
    for (size_t i = 0; (i = owner_of(weaver, cframe, i)) != WEAVE_OUTSIDE; i++) {
        weaver->frames[i].is_eval = true;
        if (!snapshot_read(weaver->snapshot, cframe + weaver->layout->cframe_previous, &cframe))
            break;
    }
}

/* Gives each frame a group of its own, not yet placed. Returns how many calls they may need. */
static size_t list_frames(const struct weaver *weaver, const struct chain *chain, bool *whole)
{
    size_t count = 0;
    for (size_t i = chain->first; i < chain->end; i++) {
        const struct python_entry *entry = &weaver->entries[i];
        struct weave_group group = {WEAVE_OUTSIDE, i, entry->kind == PYTHON_FRAME, LOSS_NONE};
        if (entry->kind != PYTHON_FRAME) {
            group.gap = entry->kind == PYTHON_CUT ? LOSS_DEPTH_LIMIT : LOSS_PYTHON_CHANGING;
            *whole &= entry->value != 0;
        }
        count += group.count ? 1 : entry->value;
        vector_push(&weaver->weave->groups, group);
    }
    /* 3.9 and 3.10 make a generator current for throw() without linking it to its caller. */
    const struct python_entry *outermost = &weaver->entries[chain->end - 1];
    if (outermost->kind == PYTHON_FRAME && (outermost->flags & PYTHON_IDLE) &&
        outermost->position >= 0 && chain->end - chain->first > 1) {
        vector_last(&weaver->weave->groups)->gap = LOSS_PYTHON_CHANGING;
        *whole = false;
    }
    return count;
}

/*
 * Before 3.11 each call runs one frame, so they pair in order, with two exceptions. The innermost
 * call may not have linked its frame yet. And some frames are linked without a call: a generator's
 * by throw(), and by compiled code its own, whose bytecode never starts.
 */
static void weave_by_order(const struct weaver *weaver, const struct chain *chains, size_t count)
{
    struct weave *weave = weaver->weave;
    size_t frames = 0;
    bool whole = weaver->reaches_root;
    for (size_t i = 0; i < count; i++) {
        mark_cframes(weaver, weaver->entries[chains[i].first - 1].value);
        frames += list_frames(weaver, &chains[i], &whole);
    }
    weave->evals.size = 0;
    for (size_t i = 0; (i = next_eval(weaver, i)) != WEAVE_OUTSIDE; i++)
        vector_push(&weave->evals, i);

    size_t calls = weave->evals.size, next = whole && calls == frames + 1;
    size_t without_call = whole && frames > calls ? frames - calls : 0;
    vector_for_each(group, &weave->groups) {
        const struct python_entry *entry = &weaver->entries[group->first];
        group->native = next < calls ? weave->evals.data[next] : WEAVE_OUTSIDE;
        if (!group->count) {
            /* A gap goes with the frame inside it. */
            group->native = next && next <= calls ? weave->evals.data[next - 1] : group->native;
            next += entry->value;
        } else if (without_call && ((entry->flags & PYTHON_IDLE) || entry->position < 0)) {
            without_call--;
            if (group->native == WEAVE_OUTSIDE)
                group->native = place_without_eval(weaver, calls ? *vector_last(&weave->evals) : 0);
        } else {
            next++;
        }
    }
}

void weave_stack(struct weave *weave, const struct interpreter *interpreter,
                 const struct snapshot *snapshot, struct native_stack *native)
{
    weave->groups.size = 0;
    weave->holds_gil = false;
    if (!interpreter->process.runtime)
        return;
    for (size_t i = 0; i < native->frames.size; i++) {
        struct native_frame *frame = &native->frames.data[i];
        frame->is_eval = frame->location->in_eval && frame->location->module == interpreter->module;
    }

    struct weaver weaver = {
        .weave = weave,
        .layout = &interpreter->process.layout,
        .snapshot = snapshot,
        .entries = snapshot->python,
        .frames = native->frames.data,
        .frame_count = native->frames.size,
        .reaches_root = native->frames.size && !native->loss && !native->has_own_root,
    };
    struct chain chains[PYTHON_STATE_LIMIT];
    size_t count = find_chains(&weaver, chains);
    if (weaver.layout->minor < 11)
        weave_by_order(&weaver, chains, count);
    for (size_t i = 0; weaver.layout->minor >= 11 && i < count; i++)
        weave_by_markers(&weaver, &chains[i]);
}

void weave_deinit(struct weave *weave)
{
    vector_deinit(&weave->groups);
    vector_deinit(&weave->evals);
}
