/*
 * What a capture holds: the vocabulary that collectors and views share. These enums' numbers are
 * written to files, and never change. docs/internals/capture-format.md gives the encoding.
 *
 * Things refer to each other by id. Ids count from 1; 0 is "none", the empty string and the empty
 * stack. Strings are UTF-8, except that a Python name may hold lone surrogates (encoded like any
 * other code point) and NUL, and a path or a command may hold any bytes.
 */
#pragma once

#include <stdint.h>

typedef uint32_t string_id;
typedef uint32_t module_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t process_id;
typedef uint32_t thread_id;
typedef uint32_t measure_id;
typedef uint32_t label_set_id;

enum frame_kind {
    FRAME_PYTHON = 0,
    FRAME_NATIVE = 1,
    FRAME_JIT = 2,
    FRAME_KERNEL = 3,
    FRAME_GAP = 4, /* frames are missing here; the name says why */
    FRAME_KIND_COUNT,
};

enum frame_flag {
    FRAME_EVAL = 1 << 0,    /* a call of the eval loop; the Python frames that it runs follow it */
    FRAME_UNNAMED = 1 << 1, /* no symbol covers it, and the name is MODULE+0xOFFSET */
    FRAME_INLINED = 1 << 2, /* inlined into the native frame before it */
    /* A number, above 0 in a wrapper, which gives way to a namesake with a lower one. */
    FRAME_WRAPPING_UNIT = 1 << 3,
    FRAME_WRAPPING = 3 << 3,
};

struct capture_frame {
    uint32_t kind; /* enum frame_kind */
    uint32_t flags;
    string_id name;
    string_id file;
    uint32_t line;       /* 0 if unknown */
    uint32_t first_line; /* where the function starts; 0 if unknown */
    module_id module;
    /*
     * In the module's own (ELF) addresses. In a caller it lies inside the call instruction.
     * In a Python frame it is the offset in the bytecode plus 1, or 0 if that is unknown.
     */
    uint64_t address;

    /* Of a Python instruction, from 3.11; 0 if unknown. */
    uint32_t column, end_column;   /* in UTF-8 bytes from 1, with the end left out */
    uint32_t extra_lines;          /* how far below `line` the end is */
    string_id opcode, base_opcode; /* as it ran, and before it was specialised; innermost only */
};

enum module_flag {
    MODULE_INTERPRETER = 1 << 0, /* holds CPython: the executable or libpython */
    MODULE_HAS_SYMTAB = 1 << 1,  /* names came from a full symbol table, not only from exports */
};

struct capture_module {
    uint32_t flags;
    string_id path;     /* as the target saw it, or a name in brackets such as [vdso] */
    string_id build_id; /* in hexadecimal */
    uint64_t file_size;
    string_id content_id; /* stands in for a missing build id; see symbols/search/content_id.h */
};

/* The best that a naming pass has found for a module. */
enum symbol_quality {
    SYMBOLS_UNEXAMINED = 0,
    SYMBOLS_NO_FILE = 1, /* nothing beyond what the recorder wrote */
    SYMBOLS_EXPORTS = 2, /* stripped */
    SYMBOLS_NAMES = 3,   /* a full symbol table */
    SYMBOLS_LINES = 4,   /* DWARF */
    SYMBOLS_QUALITY_COUNT,
};

struct capture_module_symbols {
    uint32_t quality;  /* enum symbol_quality */
    string_id problem; /* what is missing and why, to follow the module's name; or empty */
    string_id cure;
};

/* A stack is its innermost frame and the stack of its callers, whose id is always lower. */
struct capture_stack {
    stack_id parent;
    frame_id frame;
};

enum callee_kind {
    CALLEE_PYTHON = 0,
    CALLEE_C_CALLABLE = 1, /* as Python sees it: a native frame with no module */
    CALLEE_NATIVE = 2,
    CALLEE_KIND_COUNT,
};

/* What tracing added to each call: between its entry and its exit, and in its caller. */
struct capture_call_cost {
    uint32_t inside_ns, outside_ns;
};

struct capture_costs {
    struct capture_call_cost calls[CALLEE_KIND_COUNT];
    uint32_t line_ns; /* what tracing added to each recorded line */
};

/* One process from fork to exit. The command is that of its last exec. */
struct capture_process {
    uint32_t pid, parent_pid;
    string_id command;          /* each argument followed by a NUL */
    string_id python_version;   /* such as 3.13.1, or 3.14.0t if free-threaded */
    string_id host;             /* 0 for the session's */
    uint32_t rank;              /* in a distributed job, plus 1; 0 for the session's */
    struct capture_costs costs; /* 0 unless measured */
    string_id cgroup; /* the last that it was seen in, as /proc/PID/cgroup names it; or 0 */
};

/* One that a recorded process ran as. See docs/reference/safety.md. */
struct capture_user {
    uint32_t uid, gid;
};

/* The file that Python frames name, as their process saw it. See capture/source.h. */
struct capture_source {
    string_id file;         /* as in the frames */
    string_id path;         /* absolute; 0 if the name stood for different texts */
    uint64_t hash;          /* of its bytes */
    uint32_t package_depth; /* how many of the directories at the end of `path` are packages */
    uint32_t is_installed;  /* in spite of its path; see capture/origin.h */
    string_id entry_module; /* if it is a console script */
};

struct capture_thread {
    process_id process;
    uint32_t tid;
    string_id name;
};

/* Says what a sample or a value belongs to, such as span="GET /orders". */
struct capture_label {
    string_id key, value;
};

enum {
    CAPTURE_LABEL_LIMIT = 32 /* of one set */
};

enum thread_state {
    STATE_CPU = 0,
    STATE_BLOCKED = 1,
    STATE_GIL_WAIT = 2,
    STATE_COUNT,
};

enum sample_flag {
    SAMPLE_HOLDS_GIL = 1 << 0, /* in a free-threaded build: is attached to the interpreter */
    SAMPLE_INFERRED = 1 << 1,  /* a caller was found by a checked search, not by unwind tables */
    SAMPLE_READY = 1 << 2,     /* blocked only for want of a CPU */
    SAMPLE_ESTIMATED = 1 << 3, /* stands for several short waits, so it may overlap others */
    SAMPLE_WORLD_STOPPED = 1 << 4, /* waits in a free-threaded stop-the-world pause */
    SAMPLE_IN_GC = 1 << 5,         /* is collecting garbage */
    SAMPLE_SLEEPS =
        1 << 6, /* in a select of no descriptors, which is how time.sleep waits up to 3.10 */
    SAMPLE_IN_FAULT = 1 << 7, /* the kernel handles a page fault, though no frame shows that */
    SAMPLE_GRAFTED = 1 << 30, /* never in a file: see analysis/pools/graft.h */
};

struct capture_sample {
    uint64_t time_ns;   /* when it was taken; for a wait, the start of the time it stands for */
    uint64_t weight_ns; /* the time that it stands for */
    thread_id thread;
    stack_id stack;
    uint32_t state; /* enum thread_state */
    uint32_t flags;
    /* The system call that a wait is in, or 0. By name, since numbers differ between architectures.
     */
    string_id syscall;
    label_set_id labels;
};

enum measure_kind {
    MEASURE_AMOUNT = 0,  /* its values add up by stack, as bytes allocated do */
    MEASURE_COUNTER = 1, /* each value is its process's level at that time, as resident size is */
};

/* Something that is measured beside time. */
struct capture_measure {
    string_id name;
    string_id unit;  /* as in pprof: "bytes", "count", "nanoseconds" or any other */
    uint32_t kind;   /* enum measure_kind */
    uint64_t period; /* the mean amount between sampled values; 0 if all were taken */
};

/* A weighted stack at an instant. Unlike a sample, it has no length on the timeline. */
struct capture_value {
    uint64_t time_ns;
    uint64_t amount; /* that it stands for, in its measure's unit */
    /* Links values of one process, as an address links an allocation to its free; or 0. */
    uint64_t object;
    uint64_t size; /* of that object, which a sampled amount exceeds; or 0 */
    measure_id measure;
    thread_id thread;
    stack_id stack; /* may be 0 */
    label_set_id labels;
};

/* How a traced call was left. */
enum call_ending {
    CALL_RETURNED,
    CALL_UNWOUND,    /* by an exception or a longjmp */
    CALL_UNFINISHED, /* not seen to end: the time is the last at which it was known to be open */
};

enum field_type {
    FIELD_INTEGER = 0, /* signed */
    FIELD_STRING = 1,
    FIELD_BOOLEAN = 2,
    FIELD_STACK = 3,
    FIELD_THREAD = 4,
    FIELD_TYPE_COUNT,
};

struct capture_field {
    string_id name;
    uint32_t type; /* enum field_type */
    int64_t value; /* the number, or the id */
};

enum {
    CAPTURE_FIELD_LIMIT = 12
};

/* Anything else that happens on a thread. event_names.h lists those that pyweft writes. */
struct capture_event {
    uint64_t time_ns, duration_ns; /* its start; an instant has no duration */
    string_id name;
    thread_id thread;
    stack_id stack; /* may be 0 */
    uint32_t field_count;
    struct capture_field fields[CAPTURE_FIELD_LIMIT];
};

/* Of the functions of a module that -P chose. */
struct capture_patches {
    module_id module;
    uint32_t patchable, patched;
};

struct capture_unpatched {
    module_id module;
    string_id name, reason;
};

enum capture_kind {
    CAPTURE_OTHER = 0,   /* an import, a dump, or a merge of different kinds */
    CAPTURE_SAMPLED = 1, /* its samples cover all time, waits included; it may also have calls */
    CAPTURE_TRACED = 2,  /* has no samples, even if it caught no call either */
};

/* How the recording was made. */
struct capture_session {
    string_id recorder; /* pyweft's version */
    string_id backend;
    string_id host;
    uint64_t period_ns;
    uint64_t start_ns;
    int64_t wall_offset_ns; /* add it to a time to get nanoseconds since 1970 */
    uint32_t rank;          /* in a distributed job, plus 1; 0 for none */
    uint32_t kind;          /* enum capture_kind */
};

struct capture_loss {
    string_id cause; /* a name from loss.h, or one that a later release added */
    uint64_t count;
};

const char *thread_state_name(enum thread_state state);

/* "unexamined", "no_file", "exports", "names" or "lines". */
const char *symbol_quality_name(enum symbol_quality quality);

/* What a writer has written. */
struct capture_totals {
    uint64_t samples, calls, losses, bytes;
};
