/* What all parts of a trace share: its state, and the way into the capture. */
#pragma once

#include "abi/trace/trace_event.h"
#include "base/intern.h"
#include "base/text/call_rules.h"
#include "capture/write/track.h"
#include "inject/channel.h"
#include "process/registry.h"
#include "process/source.h"
#include "ptrace/stop.h"
#include "symbols/search/debug_search.h"
#include "target/address_space.h"
#include "trace/item.h"
#include "trace/native/rules.h"
#include "trace/timebase.h"

enum full_ring_policy {
    FULL_RING_WAIT,
    FULL_RING_DROP,
};

struct trace_options {
    struct call_rules rules;
    struct native_rules native;
    const directory_list *debug_directories;
    bool is_attached; /* to a process that is running */
    bool no_libcalls, no_schedule, auto_arguments, no_events, lines;
    bool usdt, lttng; /* `pyweft probes`, which records nothing */
    enum full_ring_policy full_ring;
    uint64_t last_size; /* --last, or 0 */
};

/* One program in one process: there is a new one after each fork and exec. */
struct traced_process {
    pid_t pid;
    uint32_t image;
    string_id command, python_version;
    struct capture_costs costs;
    struct traced_process *forked_from; /* or NULL */
    struct address_space space;         /* as of the last trace_find_code */
    struct process *record;             /* in the registry; valid while it has threads */
    uint32_t threads;
    bool is_replaced; /* by an exec */
};

struct traced_thread {
    struct traced_process *process;
    pid_t tid;
    thread_id id;
    struct thread *record; /* in the registry */
    uint64_t start_ns;
    uint64_t alive_ns;   /* when it was last known to be */
    uint64_t off_cpu_ns; /* since when, or 0 */
    bool was_preempted;

    VECTOR(frame_id) open; /* its calls, outermost first */

    uint32_t slot;
    const uint8_t *ring;
    uint64_t head, tail, checked_tail;
    bool has_ended, has_stopped; /* once it has stopped, `head` is final */
    uint64_t lost, interrupting; /* what has been counted of the slot's */
    uint32_t stalls;             /* passes spent waiting for another ring to define a function */
    uint32_t timed_out_waits;
    bool is_genuine; /* see trace_is_genuine */
};

struct traced_function {
    frame_id frame;        /* 0 until it is known, and for a native one until it is called */
    struct module *module; /* of a native one */
    uint64_t address;
    uint32_t name; /* in `native_names` */
};

struct trace_session {
    struct source source;
    const struct trace_options *options;
    struct trace_channel channel;
    struct timebase timebase;
    struct native_tracer *native;
    struct stopped_process *stopped; /* NULL unless the agent is being attached */
    VECTOR(pid_t) attached;
    uint64_t pid_namespace; /* of those, if it is not pyweft's; the agents give their ids in it */

    /* Set by trace_session_start. */
    struct capture_writer *writer;
    struct registry *registry;
    struct schedule_log *schedule; /* or NULL */
    struct flight *flight;         /* or NULL */

    struct map images, processes; /* image, pid -> struct traced_process; the first owns them */
    struct map thread_ids;        /* tid -> struct traced_thread */
    struct traced_thread *threads[TRACE_SLOT_COUNT]; /* by slot */
    uint32_t slot_limit;                             /* none is in use from here on */
    bool is_closed[TRACE_SLOT_COUNT];                /* given up, or finished for good */
    uint64_t next_check_ns, calls;

    VECTOR(struct traced_function) functions; /* by id */
    uint32_t definitions, warnings;
    struct intern_table native_names;
    bool *rule_has_matched;
    bool has_seen_python, is_finishing, is_paused;

    struct buffer payload, text; /* scratch */
    VECTOR(struct str) values;
};

static inline struct trace_slot *trace_slot_of(const struct trace_session *session,
                                               const struct traced_thread *thread)
{
    return &session->channel.control->slots[thread->slot];
}

/* A remark for the user, shown once and kept in the capture. */
void trace_warn(struct trace_session *session, const char *format, ...) printf_like(2);

void trace_put_item(struct trace_session *session, struct traced_thread *thread,
                    const struct trace_item *item);

/* Counts, and marks at `time_ns`, the losses that the thread's slot tells of. */
void trace_put_losses(struct trace_session *session, struct traced_thread *thread,
                      uint64_t time_ns);

/* Writes the open calls as unfinished, or as inherited. */
void trace_put_open_calls(struct trace_session *session, struct traced_thread *thread,
                          bool is_paused, uint64_t time_ns);
