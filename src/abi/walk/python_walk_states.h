/*
 * The walker's search for the thread states of one thread. See python_walk.h.
 *
 * It compares each state's pthread_t with the thread pointer. Unlike thread-local storage, that
 * needs no local symbol and no knowledge of libc, holds while the GIL is released, and finds every
 * state of a thread that is inside several interpreters.
 */
#pragma once

#include "abi/walk/python_walk_code.h"

enum {
    WALK_SEARCH_LIMIT = 1 << 15, /* thread states and interpreters */
    WALK_STARTING_STEPS = 4 * PYTHON_LONG_LIST,
    WALK_STATE_BORROWED = 1, /* a tag in the low bit of a state's address */
};

/* What the search met may change while the head of the list stays the same. */
enum {
    WALK_OTHER_MAY_CHANGE = 1 << 0,
    WALK_OURS_MAY_CHANGE = 1 << 1,
};

/* These two are about the state whose head was read last. */
abi_inline bool walk_state_is_ours(struct python_walk *walk)
{
    return HEAD_U64(walk, thread_head, thread_pthread) == walk->registers.thread_pointer;
}

abi_inline bool walk_state_has_frames(struct python_walk *walk, uint64_t state)
{
    const struct python_layout *layout = &walk->process.layout;
    if (!layout->thread_frame) { /* 3.11 lists a state before it has a CFrame or a thread */
        uint64_t cframe = HEAD_U64(walk, thread_head, thread_cframe);
        return cframe && cframe != state + layout->thread_root_cframe;
    }
    uint64_t frame = HEAD_U64(walk, thread_head, thread_frame);
    return frame &&
           !(layout->thread_base_frame && frame == HEAD_U64(walk, thread_head, thread_base_frame));
}

abi_inline void walk_add_state(struct python_walk *walk, uint64_t state)
{
    uint64_t count = walk->state_count;
    abi_opaque(count);
    if (count < PYTHON_STATE_LIMIT) {
        walk->states[count] = state;
        walk->state_count = count + 1;
    }
}

abi_inline void walk_consider_state(struct python_walk *walk, uint64_t state)
{
    bool ours = walk_state_is_ours(walk);
    bool is_alone = walk->first_of_interpreter && !HEAD_U64(walk, thread_head, thread_next);
    /* 3.11 makes a new state the head before it links the rest of the list to it. */
    if (is_alone)
        walk->may_change |= WALK_OTHER_MAY_CHANGE;
    if (!walk_state_has_frames(walk, state)) {
        /* A state is listed before its thread starts, and before 3.12 names its creator. */
        walk->may_change |= ours ? WALK_OURS_MAY_CHANGE : WALK_OTHER_MAY_CHANGE;
        if (ours && walk->state_count == 0)
            walk_add_state(walk, state);
    } else if (ours) {
        walk_add_state(walk, state);
    } else if (walk->several_interpreters && walk->process.layout.minor <= 12 && is_alone &&
               walk->interpreter && walk->state_count < PYTHON_STATE_LIMIT - 1) {
        /* Up to 3.12 any thread may run a subinterpreter on the state of the one that made it. */
        walk_add_state(walk, state | WALK_STATE_BORROWED);
    }
}

/*
 * Searching all of a long list for each thread would cost the square of their number. A state
 * without frames is that of a thread that is starting, unless this one has only made it. So only a
 * thread's first search takes it for that, which at worst leaves a gap in one sample.
 */
abi_inline bool walk_has_searched_enough(struct python_walk *walk)
{
    return walk->steps > PYTHON_LONG_LIST && walk->state_count == 1 &&
           !walk->several_interpreters &&
           (!(walk->may_change & WALK_OURS_MAY_CHANGE) ||
            (!walk->hint.state && walk->steps > WALK_STARTING_STEPS));
}

/* Interpreters are listed newest first, so `interpreter`, the next one, is 0 in the main one. */
static long walk_search_turn(uint32_t index, struct python_walk **argument)
{
    (void)index;
    struct python_walk *walk = *argument;
    const struct python_layout *layout = &walk->process.layout;
    walk->steps++;
    if (walk->state) {
        if (!READ_HEAD(walk, thread_head, walk->state))
            return WALK_STOP;
        walk_consider_state(walk, walk->state);
        walk->first_of_interpreter = false;
        walk->state = HEAD_U64(walk, thread_head, thread_next);
        return walk_has_searched_enough(walk) ? WALK_STOP : WALK_GO_ON;
    }
    if (!walk->interpreter ||
        !walk_read_word(walk, walk->interpreter + layout->interpreter_threads))
        return WALK_STOP;
    walk->state = walk->word;
    walk->first_of_interpreter = true;
    walk->interpreter =
        walk_read_word(walk, walk->interpreter + layout->interpreter_next) ? walk->word : 0;
    return WALK_GO_ON;
}

abi_inline bool walk_search(struct python_walk *walk)
{
    walk_repeat(walk, WALK_SEARCH_LIMIT, walk_search_turn);
    return true;
}

WALK_APART(walk_search)

/*
 * Changes whenever a state is added, because new ones go first and have rising serial numbers. So
 * while the hint's own state is first, it has not changed.
 */
abi_inline uint64_t walk_list_stamp(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    if (walk->several_interpreters ||
        !walk_read_interpreter_word(walk, walk->interpreter + layout->interpreter_threads))
        return 0;
    uint64_t first = walk->word;
    if (first && first == walk->hint.state && walk->hint.stamp)
        return walk->hint.stamp;
    if (!walk_read_word(walk, first + layout->thread_serial))
        return 0;
    return walk_mix(walk_mix(walk->registers.thread_pointer, first), walk->word) | 1;
}

/* Only the usual cases are remembered: a thread with one state, or with none. */
abi_inline bool walk_use_hint(struct python_walk *walk, uint64_t stamp)
{
    if (!stamp || (walk->hint.stamp != stamp && walk->hint.stamp != PYTHON_STAMP_ANY))
        return false;
    uint64_t state = walk->hint.state;
    if (!state)
        return true;
    if (!READ_HEAD(walk, thread_head, state) || !walk_state_is_ours(walk) ||
        !walk_state_has_frames(walk, state))
        return false;
    walk_add_state(walk, state);
    return true;
}

/* Fills in `states`. */
abi_inline void walk_find_states(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    walk->state_count = walk->state = walk->may_change = 0;
    if (!walk_read_word(walk, walk->process.runtime + layout->runtime_interpreters) || !walk->word)
        return;
    walk->interpreter = walk->word;
    walk_copy_interpreter(walk, walk->interpreter);
    if (!walk_read_interpreter_word(walk, walk->interpreter + layout->interpreter_next))
        return;
    walk->several_interpreters = walk->word != 0;

    uint64_t stamp = walk_list_stamp(walk);
    if (walk_use_hint(walk, stamp))
        return;
    walk_search_apart(walk);

    bool settled = walk->state_count == 1 ? !(walk->may_change & WALK_OURS_MAY_CHANGE)
                                          : walk->state_count == 0 && !walk->may_change;
    walk->hint.stamp = settled && !walk->state ? stamp : 0;
    if (walk_has_searched_enough(walk))
        walk->hint.stamp = PYTHON_STAMP_ANY;
    walk->hint.state = walk->state_count ? walk->states[0] : 0;
    walk->hint.gil = 0;
}

/*
 * About the state whose head was read last. `gil_tag` gets the low half of the address of its GIL,
 * if it has one. That becomes the `position` of the state's PYTHON_BEGIN.
 */
abi_inline bool walk_holds_gil(struct python_walk *walk, uint64_t state, int32_t *gil_tag)
{
    const struct python_layout *layout = &walk->process.layout;
    if (layout->free_threaded)
        return HEAD_I32(walk, thread_head, thread_attached) == 1; /* _Py_THREAD_ATTACHED */

    uint64_t gil = walk->process.runtime + layout->runtime_gil;
    if (walk->hint.gil) {
        gil = walk->hint.gil;
    } else if (layout->interpreter_gil) {
        uint64_t interpreter = HEAD_U64(walk, thread_head, thread_interpreter);
        if (!walk_read_word(walk, interpreter + layout->interpreter_gil))
            return false;
        gil = walk->word;
    }
    *gil_tag = (int32_t)gil;
    walk->notes.gil = walk->hint.gil = walk->several_interpreters ? 0 : gil;
    if (!walk_read_bounded(walk, walk->object_head, layout->gil_locked + 4, PYTHON_OBJECT_HEAD,
                           gil) ||
        HEAD_U64(walk, object_head, gil_holder) != state)
        return false;
    walk->notes.has_had_gil = true;
    return HEAD_I32(walk, object_head, gil_locked) == 1;
}
