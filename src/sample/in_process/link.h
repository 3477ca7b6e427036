/*
 * pyweft's link to the sampling agents (abi/sample_channel.h). It matches their entries with the
 * registry's processes and threads, tells each agent of its interpreter, and reads their buffers.
 * What the records mean, and who adds processes to the registry, is up to its client.
 */
#pragma once

#include "inject/shared_file.h"
#include "sample/in_process/buffer_reader.h"

/* These two are kept for as long as their entries are in use. */
struct linked_process {
    struct process_entry *entry;
    uint64_t image, image_address; /* `image` is 0 if the entry is not in use */
    struct process *process;       /* NULL once that has ended or executed another program */
    struct python_process published;
    uint32_t syncs_seen;
};

struct linked_thread {
    struct thread_entry *entry;
    struct linked_process *process; /* NULL if the entry is not in use */
    struct thread *thread;          /* NULL once that has ended */
    uint64_t tail, lost_samples;
    bool is_log;   /* it is no thread, but the log of its process (abi/allocation.h) */
    bool is_large; /* it has used much of its buffer */
};

/* One that has no `meet_thread` gets no threads, and needs only `meet_process` and `has_gone`. */
struct link_client {
    /* Each gets a copy of a new entry, and returns whose it is, or NULL to be asked again later. */
    struct process *(*meet_process)(void *context, const struct process_entry *entry);
    struct thread *(*meet_thread)(void *context, struct process *process,
                                  const struct thread_entry *entry);

    /* `is_first` is true once for each thread in each link_read. */
    void (*take_record)(void *context, struct linked_thread *thread,
                        const struct agent_record *record, bool is_first);

    /* The thread has ended, and all its records have been taken. */
    void (*end_thread)(void *context, struct linked_thread *thread);

    /* The process is waiting for pyweft, and is about to be let go. */
    void (*prepare_answer)(void *context, struct linked_process *process);

    /* Whether a process that has not been met never will be; or NULL. */
    bool (*has_gone)(const struct process_entry *entry);
};

/* Is offered each record before the client, also those of threads that the registry has lost. */
struct link_listener {
    /* True if the record was its own. */
    bool (*take_record)(void *context, const struct linked_thread *thread,
                        const struct agent_record *record);

    /* Once for each process in each link_read, after its records. */
    void (*end_read)(const struct linked_process *process);
};

struct link {
    struct shared_file file;
    struct sampler_control *control;
    struct tracker *tracker;
    const struct link_client *client;
    void *context;
    const struct link_listener *listener; /* or NULL */
    void *listener_context;

    struct linked_process *processes; /* by the index of their entries, as are these */
    struct linked_thread *threads;
    struct map images; /* -> struct linked_process */
    struct buffer_reader reader;
};

/*
 * Agents can join once this returns, but set the rest of `control` first. `link` must stay where it
 * is, and needs link_deinit either way.
 */
struct error *link_init(struct link *link, struct tracker *tracker,
                        const struct link_client *client, void *context) must_check;

/* Tells the agents to stop. */
void link_close(struct link *link);

void link_deinit(struct link *link);

/* Takes all that the agents have written, and lets those go on that wait for it. */
void link_read(struct link *link, uint64_t now_ns);

/* NULL unless it has an agent. */
struct linked_process *link_process(struct process *process);
struct linked_thread *link_thread(struct thread *thread);

/* Whether the thread still runs the program that joined. This asks the kernel. */
bool link_has_same_program(const struct linked_thread *thread);
