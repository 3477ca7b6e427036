/* How to read one CPython process, and what reading a thread of it yields. */
#pragma once

#include "abi/types.h"

/*
 * Byte offsets, unless named otherwise; 0 where a version lacks the field. tools/gen_layouts.py
 * says where each comes from.
 */
struct python_layout {
    uint32_t minor, free_threaded;

    uint32_t runtime_interpreters, runtime_gil;
    uint32_t interpreter_next, interpreter_threads, interpreter_gil;
    uint32_t gil_holder, gil_locked, gil_size;

    uint32_t thread_next, thread_interpreter, thread_pthread, thread_native_id, thread_serial;
    uint32_t thread_frame, thread_cframe, thread_root_cframe, thread_base_frame, thread_attached;
    uint32_t thread_recursion; /* see python_depth_of */
    uint32_t cframe_frame, cframe_previous;

    uint32_t frame_previous, frame_code, frame_instruction, frame_owner, frame_tlbc_index;
    uint32_t frame_state, frame_state_executing;

    uint32_t code_name, code_file, code_lines, code_first_line;
    uint32_t code_units, code_bytecode, code_first_traceable, code_version, code_tlbc;

    uint32_t string_length, string_hash, string_state, string_pointer;
    uint32_t string_ascii_data, string_compact_data;
    uint32_t string_kind_bit, string_compact_bit, string_ascii_bit;
    uint32_t bytes_size, bytes_data;

    uint32_t runtime_gc, interpreter_gc, gc_collecting, gc_count, gc_stats, gc_stats_serial;
    uint32_t thread_context, thread_context_version;

    /* For asyncio's tasks. */
    uint32_t coroutine_code, coroutine_frame, coroutine_state, coroutine_state_awaiting;
    uint32_t frame_stack_pointer;
};

/*
 * How many Python frames a thread has, from the two ints at `thread_recursion`. They hold the depth
 * itself, or from 3.11 the levels that remain and their limit.
 */
abi_inline uint64_t python_depth_of(const struct python_layout *layout, const int32_t counts[2])
{
    int64_t depth = layout->minor < 11 ? counts[0] : (int64_t)counts[1] - counts[0];
    return depth > 0 ? (uint64_t)depth : 0;
}

/* The walker reads each structure's head in one copy, so the fields above must lie within these. */
enum {
    PYTHON_INTERPRETER_HEAD = 1024, /* from `interpreter_next` on; other fields are read singly */
    PYTHON_THREAD_HEAD = 256,
    PYTHON_FRAME_HEAD = 128,
    PYTHON_CODE_HEAD = 256,
    PYTHON_OBJECT_HEAD = 128,
};

struct python_process {
    uint64_t runtime; /* the address of _PyRuntime */
    uint64_t eval;    /* the address of _PyEval_EvalFrameDefault, or 0 */
    uint64_t salt;    /* mixed into code ids; changing it has every code object described anew */
    struct python_layout layout;
    /* How much of each structure to copy: no more than needed, as it may end at a page's edge. */
    uint32_t interpreter_head, thread_head, frame_head, code_head;
};

enum {
    PYTHON_DEPTH_LIMIT = 8192, /* frames kept of one stack */
    PYTHON_STATE_LIMIT = 4,    /* thread states of one thread: nested interpreters */
};

/* A walk yields these, innermost first: for each thread state a BEGIN, its frames and an END. */
enum python_entry_kind {
    PYTHON_BEGIN,  /* value: the innermost CFrame, from 3.10 to 3.12 */
    PYTHON_FRAME,  /* value: the code id */
    PYTHON_MARKER, /* value: a stack address in the eval call that runs the frames just listed */
    PYTHON_CUT,    /* value: how many frames the depth limit leaves out here; 0 for the rest */
    PYTHON_BROKEN, /* the frames since the last marker did not lead where they must */
    PYTHON_END,    /* value: the address of the outermost frame */
};

enum python_entry_flag {
    PYTHON_HOLDS_GIL = 1 << 0, /* on BEGIN */
    PYTHON_BORROWED = 1 << 1, /* on BEGIN: the state names another thread, but may be in use here */
    PYTHON_IDLE = 1 << 2,     /* on FRAME, before 3.11: linked, but not marked as executing */
    PYTHON_OPCODE_SHIFT = 8,  /* on the innermost FRAME, from 3.11: the high byte is its opcode */
};

enum {
    PYTHON_POSITION_UNKNOWN = INT32_MIN
};

struct python_entry {
    uint64_t value;
    int32_t position; /* of a frame: bytes into its bytecode; negative before the start */
    uint16_t kind, flags;
};

enum python_code_part {
    CODE_NAME,
    CODE_FILE,
    CODE_LINES,
    CODE_PART_COUNT,
};

/* Where the contents of a str or bytes object are. */
struct python_span {
    uint64_t object;
    uint64_t address;
    uint32_t size;  /* in bytes */
    uint32_t width; /* of one character: 1, 2 or 4; 0 if the object could not be read */
};

/* Longer contents are taken for garbage. */
enum {
    PYTHON_SPAN_LIMIT = 4 << 20
};

struct python_code {
    uint64_t id;
    int32_t first_line;
    uint32_t minor; /* of CPython. A child's code can arrive before its interpreter is found. */
    struct python_span parts[CODE_PART_COUNT];
};

/* What a walk tells of a thread besides its frames. All of it may be 0. */
struct python_notes {
    /* Its contextvars.Context. An event loop enters one for each callback, which is a new version.
     */
    uint64_t context, context_version;
    uint64_t state;         /* its own thread state */
    uint64_t gil;           /* if there is only one */
    uint64_t gc_serial;     /* during a garbage collection; differs from that of the last one */
    uint64_t gc_flag;       /* with `gc_serial`: the address of the int that says so */
    uint32_t gc_generation; /* likewise */
    uint32_t has_had_gil;   /* holds it, or nobody has taken it since */
    uint64_t suspended_at;  /* free-threaded: the word that it waits on, if the world is stopped */
};

/* A stamp for a long list, which is not searched again while the hint's state is still good. */
enum {
    PYTHON_STAMP_ANY = 2,
    PYTHON_LONG_LIST = 32,
};

/* Remembered between walks of one thread, to spare a search of the thread list. */
struct python_hint {
    uint64_t stamp; /* of the list that was searched; 0 for none */
    uint64_t state; /* the thread's own, or 0 if it runs no Python */
    uint64_t gil;   /* where the only interpreter has it, or 0 if that has yet to be read */
};
