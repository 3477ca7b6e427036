/*
 * The memory that pyweft shares with its sampling agents: one sparse file, holding a control block
 * and then a buffer for each thread's entry. A thread is the only writer of its buffer.
 *
 * The target can write all of it, so pyweft trusts none of it.
 */
#pragma once

#include "abi/allocation.h"
#include "abi/life.h"
#include "abi/machine.h"
#include "abi/python.h"

#define SAMPLER_LIBRARY "libpyweft-sampler.so"
/* Holds "PATH:NAME": where the file can be opened, and the name that it must have there. */
#define SAMPLER_VARIABLE "PYWEFT_SAMPLE"
/* In a running process, pyweft calls this with the name of a socket that hands the file over. */
#define SAMPLER_ENTRY "pyweft_attach_sampler"
#define SAMPLER_MAGIC UINT64_C(0x316d617374666577)

enum {
    /*
     * glibc keeps this signal to itself, for setuid. It lets no program handle, block or wait for
     * it, and its own handler ignores one that does not come from tgkill.
     */
    SAMPLER_SIGNAL = 33,

    SAMPLER_PROCESS_COUNT = 2048,
    SAMPLER_THREAD_COUNT = 16384,
    SAMPLER_CONTROL_SIZE = 8 << 20,
    SAMPLER_BUFFER_SIZE = 16 << 20, /* holds a sample of STACK_COPY_LIMIT with room to spare */
    SAMPLER_COMMAND_SIZE = 1024,
    SAMPLER_ADDRESS_SIZE = 96,
};

/* An agent takes an entry from FREE to LIVE, and only pyweft frees it. */
enum entry_state {
    ENTRY_FREE,
    ENTRY_CLAIMED, /* it is being filled in */
    ENTRY_LIVE,
    ENTRY_ENDED,
};

enum image_origin {
    ORIGIN_EXEC,
    ORIGIN_FORK,
    ORIGIN_ATTACH,
};

/* One address space, from a fork or an exec to an exec or an exit. */
struct process_entry {
    _Alignas(64) uint32_t state;
    uint32_t origin;
    uint32_t pid, parent_pid;
    uint64_t image;         /* rises with each entry of the recording, from a random start */
    uint64_t image_address; /* the process keeps `image` there, until it execs */
    uint64_t start_ns, main_stack_top;
    uint32_t has_left;   /* a seccomp filter has driven the agent out */
    uint32_t is_exiting; /* it is about to run the destructors of its libraries */
    uint64_t doubted_ns; /* when frees of sampled blocks last went unseen */

    /* The agent adds 1 to the first, and waits for pyweft to take all that it has written. */
    uint32_t syncs_asked, syncs_done;

    /* Written by pyweft. The version is 0 until then, and odd during a write. */
    uint32_t python_version;
    struct python_process python;

    uint32_t command_size;
    char command[SAMPLER_COMMAND_SIZE];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has its own lines */
struct thread_entry {
    _Alignas(64) uint32_t state;
    uint32_t tid;
    uint64_t image; /* of its process */
    uint64_t thread_pointer, start_ns;
    uint64_t start_cpu_ns; /* its CPU clock by then */
    char name[16];

    /*
     * Positions count bytes from the first, and lie in the buffer at their remainder. No record
     * wraps. Instead, a thread that finds its buffer empty may move `restart` and `head` on to the
     * buffer's next beginning, which keeps the pages in use few.
     */
    _Alignas(64) uint64_t head;
    uint64_t restart;
    uint64_t lost_samples;
    uint64_t perf_signals, fault_signals;
    uint64_t signal_cpu_ns;      /* its CPU clock at its last signal */
    uint64_t end_ns, end_cpu_ns; /* when it ended, or its process was about to exit or exec */

    _Alignas(64) uint64_t tail;
    uint64_t perf_tick_ns; /* what a signal of its perf clock stands for, or 0 for a period */
    int32_t fault_fd;      /* pyweft's number for the perf event that signals page faults, or 0 */
    uint64_t perf_from_ns; /* when a new perf clock takes over user mode; the agent clears it */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): as above */
struct sampler_control {
    struct life reader;
    uint32_t doorbell; /* a futex: an agent adds 1 and wakes it */

    _Alignas(64) uint64_t magic;
    uint64_t period_ns;     /* between CPU samples; 0 for none */
    uint64_t tick_ns;       /* between the kernel's ticks */
    uint64_t pid_namespace; /* the inode of pyweft's */
    uint32_t only_pid;      /* the one process that may join, or 0 for any */
    uint32_t thread_limit;  /* the file has buffers for this many entries */
    /* The kernel would raise a tick's signal inside a system call, so those are left out. */
    uint32_t ticks_in_user_mode_only;
    char address[SAMPLER_ADDRESS_SIZE]; /* the value of SAMPLER_VARIABLE */
    uint32_t is_paused, is_over, samples_faults;
    struct allocation_settings allocations;

    _Alignas(64) uint32_t processes_used, threads_used; /* no later entry has ever been claimed */
    uint64_t last_image;
    uint64_t awake_ns; /* when pyweft last looked */

    /* The interpreter of the process that is being given an agent, for its very first samples. */
    uint32_t attaching_pid;
    struct python_process attaching_python;

    struct process_entry processes[SAMPLER_PROCESS_COUNT];
    struct thread_entry threads[SAMPLER_THREAD_COUNT];
};

_Static_assert(sizeof(struct sampler_control) <= SAMPLER_CONTROL_SIZE, "the control block fits");

/* A stack is any number of the first two, and then a snapshot. What it is for follows it. */
enum buffer_record_kind {
    RECORD_CODE,     /* a struct python_code, and the bytes of its parts */
    RECORD_ENTRIES,  /* of the Python walk */
    RECORD_SNAPSHOT, /* a struct snapshot_record, and the bytes of its stacks */
    RECORD_TICK,     /* a struct tick_record */
    RECORD_CRASH,    /* the signal, as an int32_t */

    RECORD_ALLOCATOR, /* the serial number of the stack before it; see abi/allocation.h */
    /* In a process's log. Each is a struct block_record. */
    RECORD_ALLOCATED,
    RECORD_FREED,
    RECORD_REMAINS, /* a part of the mapping that was freed last */
};

struct buffer_record {
    uint32_t kind;
    uint32_t size; /* of what follows; the next record is at a multiple of 8 */
};

struct snapshot_record {
    uint64_t time_ns;
    struct registers registers;
    struct stack_range stacks[2];
    struct python_notes notes;
};

/* For the first time, since the thread's last sample of that. */
struct touched_pages {
    uint64_t by_faults;
    uint64_t in_huge; /* the ordinary pages that huge ones come to */
};

/* Makes the stack before it a CPU sample, a sample of page faults, or both. */
struct tick_record {
    uint64_t cpu_ns;      /* the thread's clock */
    uint64_t nominal_ns;  /* the time that the signals which it stands for are worth on average */
    uint64_t reserved_ns; /* that later samples will stand for; see sample/cpu_account.h */
    struct touched_pages touched;
    uint16_t is_in_fault; /* the time was the kernel's, for a page fault */
    uint16_t is_of_timer; /* and not of a perf event */
    uint32_t missed_ns;   /* by its perf clock, since its last CPU sample */
    uint64_t sleeps;      /* how often the thread has blocked; the briefest may be counted late */
};

abi_inline uint64_t buffer_record_span(uint64_t size)
{
    return sizeof(struct buffer_record) + ((size + 7) & ~UINT64_C(7));
}
