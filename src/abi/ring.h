/* What the BPF program and pyweft say to each other. Both come from one build, so it may change. */
#pragma once

#include "abi/descriptor.h"
#include "abi/faults.h"
#include "abi/python.h"
#include "abi/walk/frame_step.h"

enum {
    RING_SIZE = 16 << 20, /* holds a sample of STACK_COPY_LIMIT with room to spare */
    KERNEL_DEPTH_LIMIT = 127,
    COMMAND_SIZE_LIMIT = 4096,
    TASK_NAME_SIZE = 16,
    KERNEL_NAME_SIZE = 128,
    THREAD_LIMIT = 16384, /* past it, a thread has no waits */
    /* A wait that is this long is reported even if it has no snapshot. */
    LONG_WAIT_NS = 20000000,
    /* After this long with no fork, nor anything else that is urgent, pyweft wakes less often. */
    CALM_AFTER_NS = 1000000000,
};

/* Fixed before loading. */
struct sampler_settings {
    uint64_t period_ns;
    uint32_t pid_namespace; /* the inode of pyweft's, or 0 for the initial one */
    uint32_t follow_children;
    uint64_t unwind_method;
    uint64_t dropped_switches; /* for tests: one in this many is ignored, unless it is 0 */
    int64_t
        least_jump; /* in a count of pages, that shows a huge page; 0 if faults are not sampled */
};

/* What did not fit in the ring, or in the map of processes. */
struct sampler_counters {
    uint64_t lost_samples, lost_events, lost_processes, lost_threads;
};

/*
 * The value of the `processes` map, by pid. An image is one address space, from fork or exec to
 * exec or exit. The `interpreters` map is by image, so an entry that pyweft adds late can never be
 * applied to the program that came next.
 */
struct followed_process {
    uint64_t image;          /* 0 until a launched command has called exec */
    uint64_t ticks;          /* seen with no interpreter known */
    int64_t anonymous_pages; /* at its last page fault, or 0 */
};

/*
 * Waits that get no snapshot are added up by a key, which has three parts from the top bit down:
 *
 * - the place, a hash of the native call in which the wait begins, under two bits: a 1, and
 *   whether the thread is only kept from a CPU;
 * - the callers, a hash of the Python frames, or 0 if they were not read;
 * - the class of the wait's length.
 *
 * They are also kept apart by their subject, which stands for their descriptors
 * (bpf/descriptors.h).
 */
enum {
    WAIT_PLACE_SHIFT = 36,
    WAIT_CLASS_BITS = 3,
    WAIT_CLASSES = 1 << WAIT_CLASS_BITS,
    /* These two have no place. */
    WAIT_KEY_READY = 1 << WAIT_CLASS_BITS,   /* it is new, or a hypervisor took the CPU */
    WAIT_KEY_UNKNOWN = 2 << WAIT_CLASS_BITS, /* nobody saw it begin */

    POOL_COUNT = 16,
    SUBJECT_LIFE_NS = 1000000000, /* after which a subject is described again */
    /*
     * Only pyweft knows a thread's span, by the time. So the `span_threads` map says until when the
     * threads whose ids fall on each of these slots have every wait reported by itself.
     */
    SPAN_THREAD_SLOTS = 1024,
};

/* For this long after a snapshot, the kernel counts on pyweft to know its key's stack. */
#define WAIT_KEY_LIFE_NS UINT64_C(30000000000)

abi_inline uint64_t wait_key_of_place(uint64_t hash, bool is_ready)
{
    return ((uint64_t)(2 + is_ready) << 62 | hash >> 2) >> WAIT_PLACE_SHIFT << WAIT_PLACE_SHIFT;
}

abi_inline bool wait_key_is_ready(uint64_t key)
{
    return key == WAIT_KEY_READY || key >> 62 == 3;
}

/* Each class is four times as long as the one before, from under 8 µs to over 33 ms. */
abi_inline uint64_t wait_key_with_length(uint64_t key, uint64_t length_ns)
{
    if (!(key >> WAIT_PLACE_SHIFT))
        return key;
    /* Without a branch, each of which the verifier would follow. */
    for (int i = 0; i < WAIT_CLASSES - 1; i++)
        key += (((UINT64_C(1) << (13 + 2 * i)) - 1) - length_ns) >> 63;
    return key;
}

struct wait_pool {
    uint64_t key, subject, ns;
};

/* The value of the `threads` map, by tid. bpf/thread_clock.h keeps the first part. */
struct followed_thread {
    uint64_t image;
    uint32_t pid;
    uint8_t is_off;       /* a CPU, as far as the events tell */
    uint8_t is_announced; /* pyweft knows of this wait, and has to be told of its end */
    uint8_t callers_odds; /* against having the callers of a wait read; see bpf/callers_budget.h */
    uint8_t has_clock;    /* so the next three are set */

    uint64_t seen_ns;      /* the time of its last event */
    uint64_t cpu_ns;       /* its CPU clock at that time */
    uint64_t settled_ns;   /* the same, as far as the kernel had brought it up to date */
    uint64_t sleeps;       /* how often it had left a CPU of its own accord */
    int64_t unplaced_ns;   /* time that is neither on its CPU clock nor in any wait */
    int64_t unsampled_ns;  /* CPU time since its last sample */
    uint64_t ready_ns;     /* since its last sample, in preemptions that had no snapshot */
    uint64_t wait_key;     /* while it is off; without the class */
    uint64_t wait_subject; /* likewise; or 0 */

    uint64_t paid_until_ns;        /* its budget for snapshots of waits and collections */
    int64_t callers_paid_until_ns; /* and for reading the callers of its waits */

    uint64_t gc_start_ns, gc_unsampled_ns;
    int64_t gc_collected; /* before this collection */

    uint64_t pooled_since_ns;
    struct wait_pool pools[POOL_COUNT];
};

/* The argument of the `name_address` program. */
struct kernel_name {
    uint64_t address;
    char name[KERNEL_NAME_SIZE]; /* "NAME", "NAME [MODULE]", or the address in hexadecimal */
};

enum ring_kind {
    RING_PIECE,
    RING_SAMPLE,
    RING_CODE,
    RING_FORK, /* of a process or a thread */
    RING_EXEC,
    RING_EXIT,
    RING_DESCRIPTORS,
    /* From here on they are about time, as samples are. */
    RING_WAIT, /* a snapshot of a thread that is leaving the CPU */
    RING_WAKE,
    RING_BRIEF_WAKE, /* of a wait that would have been pooled, but for its thread's spans */
    RING_POOL,
    RING_COLLECTOR, /* a snapshot for the RING_COLLECTION that follows */
    RING_COLLECTION,
    RING_FAULT,
    RING_CRASH,
};

/* Programs that run with interrupts off share a lane on each CPU; probes have another. */
enum ring_lane {
    LANE_ATOMIC,
    LANE_PROBE,
    LANE_COUNT,
};

/* Bulk data goes ahead in pieces. pyweft collects them by lane, in these slots. */
enum ring_slot {
    SLOT_CODE,                                /* one for each part */
    SLOT_STACK = SLOT_CODE + CODE_PART_COUNT, /* one for each range */
    SLOT_PYTHON = SLOT_STACK + 2,
    SLOT_COUNT,
};

struct ring_piece {
    uint16_t kind, slot;
    uint32_t lane, offset, size;
    uint8_t data[];
};

/* The head of every other record. Ids are those of pyweft's PID namespace. */
struct ring_event {
    uint16_t kind;
    uint16_t signal; /* of a RING_CRASH */
    uint32_t lane, pid, tid;
    uint64_t time_ns, image;
};

/* The walked frames follow it, then the kernel's addresses, and then the late entries. */
struct ring_sample {
    struct ring_event event;
    struct registers registers;
    struct stack_range stacks[2];
    struct python_notes notes;
    /* Of a RING_SAMPLE. See struct followed_thread and struct budget. */
    int64_t unsampled_ns;
    uint64_t ready_ns, nominal_ns, reserved_ns;
    uint64_t wait_key, wait_subject;    /* of a RING_WAIT */
    uint64_t fault_address, fault_jump; /* of a RING_FAULT; see bpf/faults.h */
    int32_t system_call;                /* or -1 */
    uint32_t early_entries;             /* Python entries that went ahead in pieces */
    uint32_t late_entries;
    uint32_t kernel_count;
    uint32_t walked_count;
    uint32_t needed_size; /* with walked frames: how much of the first stack range they leave */
    uint64_t walked_fp;
    uint64_t failed_reads; /* not 0 if a page that the snapshot wanted was not there */
    char name[TASK_NAME_SIZE];
};

struct ring_code {
    struct ring_event event;
    struct python_code code; /* a part of width 0 could not be copied */
};

struct ring_fork {
    struct ring_event event; /* of the child */
    uint64_t thread_pointer;
    uint32_t parent_pid; /* equal to the child's for a thread */
};

struct ring_exec {
    struct ring_event event;
    uint64_t main_stack_top;
    uint64_t command_size;
    char command[COMMAND_SIZE_LIMIT];
};

struct ring_exit {
    struct ring_event event;
    int64_t unsampled_ns; /* see struct followed_thread */
    uint32_t is_last;     /* thread of its process */
    uint16_t status;      /* as from waitpid */
    uint16_t is_oom_victim;
    uint32_t uid, gid;
};

/* A wait is over. */
struct ring_wake {
    struct ring_event event; /* its time is the end */
    uint64_t seen_ns;        /* of the thread's last event before; this names the wait */
    uint64_t length_ns, key, subject;
};

/* What a subject stands for. It ends after its last descriptor, and its event has no ids. */
struct ring_descriptors {
    struct ring_event event;
    uint64_t subject;
    struct descriptors descriptors;
};

/* A pool has been emptied. */
struct ring_pool {
    struct ring_event event;
    struct wait_pool pool;
};

/* A garbage collection has ended. */
struct ring_collection {
    struct ring_event event;
    uint64_t start_ns;
    int64_t collected;  /* or -1 */
    int32_t generation; /* or -1 */
    uint32_t has_snapshot;
};
