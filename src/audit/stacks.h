/* Real stacks, walked by the unwind tables and by frame pointers, and compared. */
#pragma once

#include "base/intern.h"
#include "dump/dump.h"

enum frame_class {
    CLASS_PYTHON, /* the interpreter's own code */
    CLASS_JIT,
    CLASS_OTHER,
    CLASS_COUNT,
};

const char *frame_class_name(enum frame_class class);

/* A frame that the tables lead to. */
struct walked_frame {
    const char *module, *function;
    enum frame_class class;
    bool is_found; /* by frame pointers too */
    bool breaks;   /* its caller is not, and it is at fault */
};

struct walked_stack {
    pid_t tid;                          /* the first that had it */
    size_t count;                       /* how often it was seen */
    bool reaches_root;                  /* by the tables */
    VECTOR(struct walked_frame) frames; /* innermost first */
};

/* A module with frames that break the chain. */
struct breaker {
    const char *module, *function; /* the first one seen */
    enum frame_class class;
    size_t stacks;
};

struct walked_process {
    pid_t pid;
    char *core; /* or NULL */
    VECTOR(struct walked_stack) stacks;
    VECTOR(struct breaker) breakers;
    size_t stack_count, whole_count, cut_count; /* all; found whole; cut short in the tables too */
    size_t frames[CLASS_COUNT], found[CLASS_COUNT];

    struct intern_table names;
    struct map symbols; /* a module -> its struct symbol_table, while stacks are added */
};

void walked_process_deinit(struct walked_process *walked);

/* `process` is the registry's. */
void walked_process_add(struct walked_process *walked, struct dump *dump,
                        const struct process *process, const struct dump_thread *thread);

/* Call it before the dump goes. */
void walked_process_finish(struct walked_process *walked);
