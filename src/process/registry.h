/*
 * The processes and threads of a recording, and the only owner of their identity: which process a
 * pid stands for, and its id, command, rank and thread names in the capture.
 *
 * Sources learn of the same process at different times, and the tracer may learn of one that the
 * sampler has already seen end. So there are two views of the same records:
 *
 * - The live tables hold what a sampler is following now. It adds and removes them.
 * - Other sources look a record up by a time at which it was alive. One that has ended is
 *   remembered for some seconds, and for as long as a source holds it.
 */
#pragma once

#include "capture/write/writer.h"
#include "cpython/code_table.h"
#include "cpython/interpreter.h"
#include "process/slots.h"
#include "target/proc/procfs.h"

enum observer {
    OBSERVER_SAMPLER = 1,
    OBSERVER_TRACER = 2,
    OBSERVER_MARKS = 4,
};

/* Private to the registry. */
struct lifetime {
    uint32_t holds;    /* by the live tables, by sources, and for a process by its threads */
    uint32_t seen_by;  /* a set of enum observer */
    uint64_t ended_ns; /* 0 unless a sampler has seen it end */
    uint64_t released_ns;
};

struct process {
    struct registry *registry;
    pid_t pid;
    process_id id; /* 0 until it is described */
    struct capture_process description;
    struct map threads;       /* tid -> struct thread; the live ones */
    struct map known_threads; /* tid -> the latest struct thread, live or not */
    struct lifetime lifetime;
    const struct core *core; /* if that is all that is left of it */

    /* The program of a live process. These start anew at each exec. */
    uint64_t image;   /* a back end's name for the address space; also the first salt of code ids */
    bool has_program; /* false for a launched command before its exec, and during any exec */
    struct address_space space;
    struct interpreter interpreter;
    struct code_table codes;
    uint64_t gil; /* its address, once a walk has met it */
    struct slots slots;
};

enum {
    PYTHON_THREAD_NAME_SIZE = 64
};

struct thread {
    struct process *process;
    pid_t tid;
    thread_id id; /* 0 until something of it is written; see thread_identify */
    char name[PYTHON_THREAD_NAME_SIZE];
    bool has_python_name;
    uint64_t next_naming_ns;
    struct lifetime lifetime;

    /* Of a live thread. These start anew at each exec. */
    size_t place;             /* in the registry's list */
    uint64_t since_ns;        /* when it was added, or the recording was last resumed */
    uint64_t active_until_ns; /* it has run lately, so the rounds over idle threads pass it by */
    uint64_t thread_pointer;  /* its pthread_t, or 0 */
    struct slots slots;
};

/* Start with {.writer = ...}. */
struct registry {
    struct capture_writer *writer;
    struct module_table modules;
    bool is_paused;
    struct slots slots;

    struct map processes, thread_ids; /* the live ones, by pid and by tid */
    VECTOR(struct thread *) threads;  /* the same */

    struct map known_processes; /* pid -> the latest struct process, live or not */
    VECTOR(struct process *) all_processes;
    VECTOR(struct thread *) all_threads;

    /* If set, it hears of a process that has ended, just before that leaves the live tables. */
    void (*on_end)(void *context, struct process *process);
    void *on_end_context;
};

void registry_deinit(struct registry *registry);

/* Notes whom the processes run as by now, and forgets those that ended long ago. */
void registry_flush(struct registry *registry, uint64_t now_ns);

/* Frees the records that nobody has held since `before_ns`. */
void registry_forget(struct registry *registry, uint64_t before_ns);

/* Finishes the slots of every live thread and then its own, at a pause or at the end. */
void registry_finish_threads(struct registry *registry, uint64_t now_ns);

void registry_set_paused(struct registry *registry, bool is_paused);

static inline void *registry_slot(struct registry *registry, const struct slot_type *type)
{
    return slots_get(&registry->slots, type, NULL);
}

/* It lasts until the process ends or execs. */
static inline void *process_slot(struct process *process, const struct slot_type *type)
{
    return slots_get(&process->slots, type, NULL);
}

static inline void *thread_slot(struct thread *thread, const struct slot_type *type)
{
    return slots_get(&thread->slots, type, thread);
}

/* The live tables. Where `now_ns` is 0, the time is unknown and nothing pending is written. */

static inline struct process *registry_process(const struct registry *registry, pid_t pid)
{
    return map_get_pointer(&registry->processes, (uint64_t)pid);
}

static inline struct thread *registry_thread(const struct registry *registry, pid_t tid)
{
    return map_get_pointer(&registry->thread_ids, (uint64_t)tid);
}

/* A process whose program is not known yet. It replaces any other with that pid. */
struct process *process_add(struct registry *registry, pid_t pid, pid_t parent_pid, uint64_t image);
void process_remove(struct process *process, uint64_t now_ns);

/* Fills a new process in from its parent, or from /proc. */
void process_inherit(struct process *process, const struct process *parent);
void process_read(struct process *process);

/* Forgets the program, and every thread but the first, which keeps only its id. */
void process_begin_exec(struct process *process, uint64_t now_ns);
void process_end_exec(struct process *process, uint64_t image, struct str command);

/* Adds the thread if it is new. */
struct thread *thread_add(struct process *process, pid_t tid, uint64_t now_ns);
void thread_remove(struct thread *thread, uint64_t now_ns);

/* The id of a live thread, through which the process can be read: its first one may have exited. */
pid_t process_reader(const struct process *process);

static inline struct memory process_memory(const struct process *process)
{
    return (struct memory){.id = process_reader(process), .core = process->core};
}

static inline struct memory thread_memory(const struct thread *thread)
{
    return (struct memory){.id = thread->tid, .core = thread->process->core};
}

/* Looking up by time. */

/* What a source knows of a process or thread that it has met. */
struct sighting {
    enum observer observer;
    enum {
        SIGHTING_NEW,     /* it is none that this observer has met before */
        SIGHTING_EXEC,    /* a new program, in what may be a process that it has met */
        SIGHTING_ONGOING, /* it is the latest with that number, unless that had ended by then */
    } kind;
    uint64_t alive_ns; /* or 0 */
};

/* NULL if the registry knows of no such process. */
struct process *process_find(struct registry *registry, pid_t pid, struct sighting sighting);

/* Both add the record if it is unknown. Unless it is held, it lasts only until the next flush. */
struct process *process_meet(struct registry *registry, pid_t pid, pid_t parent_pid,
                             struct sighting sighting);
struct thread *thread_meet(struct process *process, pid_t tid, struct sighting sighting);

/* Keeps a thread's record, and that of its process. */
void thread_hold(struct thread *thread);
void thread_release(struct thread *thread);

/* Descriptions. */

/*
 * Writes the process to the capture. Either id may be 0 for what the caller does not know. A new
 * command has no Python version until one is given.
 */
void process_describe(struct process *process, string_id command, string_id python_version);

/* The thread's id in the capture. `name` is the kernel's, or NULL to look in /proc at times. */
thread_id thread_identify(struct thread *thread, const char *name, uint64_t now_ns);

/* From now on the kernel's name does not count. */
void thread_set_python_name(struct thread *thread, struct str name);
