/* What the walker notes of a thread besides its frames. See python_walk.h. */
#pragma once

#include "abi/walk/python_walk_code.h"

enum {
    GC_GENERATIONS = 3,
    GC_GENERATION_SIZE = 24, /* struct gc_generation */
    GC_STATS_SIZE = 24,      /* struct gc_generation_stats, up to 3.14 */
    THREAD_SUSPENDED = 2,    /* _Py_THREAD_SUSPENDED */
};

/* The collector's state, given that of the interpreter. */
abi_inline uint64_t python_gc_state(const struct python_process *process, uint64_t interpreter)
{
    return process->layout.runtime_gc ? process->runtime + process->layout.runtime_gc
                                      : interpreter + process->layout.interpreter_gc;
}

abi_inline uint32_t walk_read_int(struct python_walk *walk, uint64_t address)
{
    return walk_read_word(walk, address) ? (uint32_t)walk->word : 0;
}

/*
 * A collection begins by zeroing the counts of the generations that it covers, and adding one to
 * that of the next. So the counts tell the generation, and tell any two collections in a row apart
 * unless both are full ones, for which there are the statistics.
 */
abi_inline void walk_note_collection(struct python_walk *walk, uint64_t gc)
{
    const struct python_layout *layout = &walk->process.layout;
    if (!walk_read_interpreter_word(walk, gc + layout->gc_collecting) || !(uint32_t)walk->word)
        return;
    uint64_t middle = walk_read_int(walk, gc + layout->gc_count + GC_GENERATION_SIZE);
    uint64_t oldest = walk_read_int(walk, gc + layout->gc_count + UINT64_C(2) * GC_GENERATION_SIZE);
    uint64_t finished = gc + layout->gc_stats + UINT64_C(2) * GC_STATS_SIZE;
    if (layout->gc_stats_serial && walk_read_word(walk, gc + layout->gc_stats))
        finished = walk->word + layout->gc_stats_serial;
    walk->notes.gc_flag = gc + layout->gc_collecting;
    walk->notes.gc_generation = middle ? 0 : oldest ? 1 : 2;
    walk->notes.gc_serial =
        walk_mix(middle << 32 | oldest, (uint8_t)walk_read_int(walk, finished)) | 1;
}

/* About the state whose head was read last. Of several, the first with something to tell counts. */
abi_inline void walk_take_notes(struct python_walk *walk, uint64_t state, uint16_t flags)
{
    const struct python_layout *layout = &walk->process.layout;
    if (flags & PYTHON_BORROWED)
        return;
    if (!walk->notes.state)
        walk->notes.state = state;
    if (!walk->notes.context) {
        walk->notes.context = HEAD_U64(walk, thread_head, thread_context);
        walk->notes.context_version = HEAD_U64(walk, thread_head, thread_context_version);
    }
    if (layout->free_threaded && HEAD_I32(walk, thread_head, thread_attached) == THREAD_SUSPENDED)
        walk->notes.suspended_at = state + layout->thread_attached;
    walk->notes.has_had_gil |= flags & PYTHON_HOLDS_GIL;
    walk_note_collection(
        walk, python_gc_state(&walk->process, HEAD_U64(walk, thread_head, thread_interpreter)));
}
