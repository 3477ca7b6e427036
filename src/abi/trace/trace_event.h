/* What an agent writes into its ring, and what it may ask of pyweft. */
#pragma once

#include "abi/types.h"

enum trace_function_flag {
    FUNCTION_ARGUMENTS = 1 << 0, /* record its arguments */
    FUNCTION_RESULT = 1 << 1,
};

/*
 * A traced function. Ids come from trace_control.last_function, so they hold across processes.
 * pyweft makes those of native functions, and the agent those of Python's.
 */
struct trace_function {
    uint32_t id;    /* 0 is none */
    uint16_t marks; /* enum call_mark */
    uint16_t flags; /* enum trace_function_flag */
};

enum trace_record_kind {
    TRACE_ENTER,       /* payload: its arguments as values, if they are recorded */
    TRACE_EXIT,        /* of the innermost open call. Payload: its result */
    TRACE_PADDING,     /* the rest of the ring is unused */
    TRACE_LOST,        /* the ring was full. `function` is how many open calls ended meanwhile */
    TRACE_DEFINE,      /* gives `function` a name. Payload: a trace_definition */
    TRACE_COMMAND,     /* payload: the command line, each argument followed by a NUL */
    TRACE_NOTE,        /* payload: a sentence for the user */
    TRACE_REQUEST,     /* `function` is an enum trace_request, and `ticks` the request's serial */
    TRACE_LINE,        /* the innermost open call starts line `function` */
    TRACE_EVENT,       /* `function` is an enum trace_event_kind. Payload: a trace_event */
    TRACE_THREAD_NAME, /* payload: its name in `threading`, or a new one for thread `function` */
    TRACE_CALL_COSTS,  /* payload: a trace_costs */
    /* The coroutine `function` begins its first step, or ends its last. Payload: its frame's
     * address. */
    TRACE_COROUTINE_START,
    TRACE_COROUTINE_FINISH,
};

enum trace_event_kind {
    EVENT_OF_GC,        /* numbers: the generation, and the objects collected */
    EVENT_OF_IMPORT,    /* the module's name, and whether it was found */
    EVENT_OF_EXCEPTION, /* the name of its type */
    EVENT_OF_AUDIT,     /* the event's name */
    EVENT_OF_RING_FULL, /* the thread waited for pyweft to read its ring */
    EVENT_OF_SPEED,     /* from now on the hooks take this percentage of their stated costs */
};

/* A name follows. */
struct trace_event {
    uint64_t end_ticks;
    int64_t numbers[2];
};

enum trace_record_flag {
    RECORD_INHERITED = 1 << 0,  /* on ENTER: it began before a fork, or in a suspended greenlet */
    RECORD_ABANDONED = 1 << 1,  /* on EXIT: it did not return, but was jumped out of */
    RECORD_RAISED = 1 << 2,     /* on EXIT: it ended with an exception */
    RECORD_SUSPENDED = 1 << 3,  /* on EXIT: its stack was switched away from */
    RECORD_HAS_VALUES = 1 << 4, /* on ENTER: an empty payload means that it has no arguments */
};

/* The payload follows, padded to the size of a record. Neither wraps round the ring's end. */
struct trace_record {
    uint64_t ticks;
    uint32_t function;
    uint8_t kind, flags;
    uint16_t size; /* of the payload */
};

enum {
    TRACE_PAYLOAD_LIMIT = 16384
};

abi_inline uint64_t trace_record_span(uint64_t payload_size)
{
    const uint64_t unit = sizeof(struct trace_record);
    return unit + (payload_size + unit - 1) / unit * unit;
}

enum trace_definition_kind {
    DEFINE_PYTHON,
    DEFINE_CALLABLE, /* in C, as Python sees it. The file is that of its code, if known */
    DEFINE_KIND_COUNT,
};

/* The ticks that tracing adds to a call: between its entry and its exit, and around those. */
struct trace_call_cost {
    uint32_t inside, outside;
};

struct trace_costs {
    struct trace_call_cost calls[DEFINE_KIND_COUNT];
    uint32_t line; /* the ticks added to each TRACE_LINE, which `calls` leave out */
};

/* The name and the file follow, in UTF-8. */
struct trace_definition {
    uint32_t kind, line;
    uint32_t name_size, file_size;
};

enum trace_request {
    ASK_FUNCTION,    /* a trace_definition -> a trace_function */
    ASK_INTERPRETER, /* the address of code in it -> a trace_interpreter, or nothing */
    /* The same, and names that each end with a NUL -> the address of each or 0; or nothing. */
    ASK_SYMBOLS,
    ASK_NATIVE = 64, /* this and those above are for trace/native */
};

/*
 * Arguments and results are runs of values, which pyweft turns into text. Each value at the top
 * level is one argument.
 */
enum trace_value_kind {
    VALUE_TEXT,   /* shown as it is */
    VALUE_SIGNED, /* 8 bytes, as are the next three */
    VALUE_UNSIGNED,
    VALUE_HEX,
    VALUE_DOUBLE,
    VALUE_C_STRING,      /* "text" */
    VALUE_PYTHON_STRING, /* 'text', in UTF-8 */
    VALUE_PYTHON_BYTES,  /* b'text' */
    VALUE_OBJECT,        /* <text>, the name of its type */
    VALUE_TUPLE,         /* its items follow, and then an END; likewise the next two */
    VALUE_LIST,
    VALUE_DICT, /* keys and values in turn */
    VALUE_END,
    VALUE_NATIVE = 64, /* this and those above are for trace/native */
};

/* The bytes follow, with no padding. */
struct __attribute__((packed)) trace_value {
    uint8_t kind;
    uint8_t is_cut; /* there was more of it */
    uint16_t size;
};
