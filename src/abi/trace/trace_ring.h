/*
 * The memory that pyweft shares with its agents: one sparse file, holding a control block and then
 * a ring for each slot. A traced thread claims a slot, and is the only writer of that ring.
 *
 * The target can write all of it, so pyweft trusts none of it.
 */
#pragma once

#include "abi/life.h"
#include "abi/trace/call_filter.h"

/* Holds "PATH:NAME": where the file can be opened, and the name that it must have there. */
#define TRACE_VARIABLE "PYWEFT_TRACE"
#define TRACE_MAGIC UINT64_C(0x3163727474666577)

enum {
    TRACE_PATTERNS_SIZE = 64 << 10,
    TRACE_SLOT_COUNT = 4096,
    TRACE_RING_SIZE = 4 << 20,
    TRACE_CONTROL_SIZE = 2 << 20, /* slot N's ring starts at this + N * TRACE_RING_SIZE */
};

enum trace_slot_state {
    SLOT_FREE,
    SLOT_CLAIMED, /* a thread is filling it in */
    SLOT_LIVE,    /* until pyweft has seen the thread end, and drained the ring */
};

/* Only the agent leaves IDLE, and either side may leave ASKED, by compare-and-swap. */
enum trace_request_state {
    REQUEST_IDLE,
    REQUEST_ASKED,
    REQUEST_ANSWERING, /* pyweft is copying the reply to the start of the ring, which is empty */
    REQUEST_ANSWERED,
};

/* With the serial in it, a late reply cannot pass for that to the next request. */
abi_inline uint32_t request_word(uint32_t serial, enum trace_request_state state)
{
    return serial << 2 | state;
}

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has its own lines */
struct trace_slot {
    struct life life;

    uint32_t state;  /* enum trace_slot_state */
    uint32_t serial; /* counts the threads that have had the slot */
    uint32_t pid, tid, parent_pid;
    uint32_t image;        /* names the address space: new at each fork and exec */
    uint32_t forked_image; /* the one that it is a copy of, or 0 after an exec */
    uint32_t request;      /* a request_word, and a futex */
    uint32_t reply_size;
    char name[16];
    uint64_t start_ticks;

    _Alignas(64) uint64_t head; /* bytes ever published */
    uint64_t lost;              /* entries and exits that found the ring full */
    uint64_t interrupting;      /* calls in signal handlers that interrupted the agent */
    uint32_t request_serial;    /* of the request that is being waited for */

    _Alignas(64) uint64_t tail; /* bytes ever consumed */
    uint32_t wants_room; /* a futex: the agent sets it, and pyweft clears it when the tail moves */
};

enum trace_option {
    TRACE_LIBCALLS = 1 << 0,       /* the C callables that Python calls */
    TRACE_FILTERED = 1 << 1,       /* some limit or pattern applies */
    TRACE_ASK_FUNCTIONS = 1 << 2,  /* pyweft gives the marks and flags of Python functions */
    TRACE_AUTO_ARGUMENTS = 1 << 3, /* -a */
    TRACE_PATCH = 1 << 4,          /* there is a -P */
    TRACE_NEVER_WAIT = 1 << 5,     /* a thread with a full ring drops calls at once */
    TRACE_ONLY_PYTHON = 1 << 6,    /* no -F pattern can match a C callable */
    TRACE_GLOBS = 1 << 7,          /* --match glob */
    TRACE_EVENTS = 1 << 12,        /* collections, imports, exceptions and audited events */
    TRACE_LINES = 1 << 13,
    TRACE_USDT = 1 << 14,
    TRACE_LTTNG = 1 << 15,
    TRACE_PROBES = TRACE_USDT | TRACE_LTTNG, /* and nothing is recorded */
};

/* Fixed before any agent starts. */
struct trace_settings {
    uint32_t options;          /* enum trace_option */
    struct call_filter filter; /* its threshold is in ticks */
};

struct trace_control {
    uint64_t magic;
    struct trace_settings settings;
    uint32_t is_over; /* pyweft wants no more */
    struct life reader;

    _Alignas(64) uint32_t doorbell; /* a futex: an agent adds 1 and wakes it */
    uint32_t is_draining;           /* so there is no need to ring for a backlog */
    uint32_t heartbeat;             /* moves for as long as pyweft runs */
    uint32_t
        window; /* how much of a ring to use before starting it again: less where there are many */
    uint32_t last_function, last_image;
    uint32_t slots_used;       /* none from here on has ever been claimed */
    uint32_t threads_refused;  /* found no slot, or no memory */
    uint32_t programs_refused; /* run without the agent */
    uint32_t forbids_vm_read;  /* a seccomp filter that some agent has inherited does */

    /* Each is its enum call_mark in a byte, its text and a NUL. Another NUL ends them. */
    char patterns[TRACE_PATTERNS_SIZE];

    struct trace_slot slots[TRACE_SLOT_COUNT];
};

_Static_assert(sizeof(struct trace_control) <= TRACE_CONTROL_SIZE, "the control block fits");
