/* The naming of one module: the question, and the answer that a worker process sends back. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "capture/read/model.h"
#include "symbols/search/debug_search.h"

/* A file that the recorder opened while its target could still be asked for it. */
struct held_file {
    int fd;           /* stays its holder's; -1 if `image` has the contents, or nothing has */
    struct str image; /* what was copied from memory, such as the vDSO or a deleted file */
    const char *path;
    struct root root; /* that `path` is in; stays its holder's */
};

/* A new descriptor for its contents, or -1. */
int held_file_open(const struct held_file *held);

/* A module has its ELF file, or for JIT code any number of perf map and jitdump files. */
typedef VECTOR(struct held_file) held_files;

struct naming_query {
    frame_id frame;
    uint64_t address;
    const char *name; /* as recorded */
    bool unnamed;
};

struct naming_job {
    struct module_identity module;
    bool is_jit;
    held_files held;
    VECTOR(struct naming_query) queries;
    struct buffer answer; /* chains in any order, then a verdict; empty if the worker failed */
};

/* Accepts a zeroed one. */
void naming_job_deinit(struct naming_job *job);

/* In these two, a string that is unknown or absent is empty. */
struct named_frame {
    const char *name, *file;
    uint32_t flags, line, first_line;
};

struct module_verdict {
    enum symbol_quality quality;
    const char *problem, *cure; /* as in struct capture_module_symbols */
};

/* `chain` is outermost first. A query without one stays as it was. */
void answer_put_chain(struct naming_job *job, const struct naming_query *query,
                      const struct named_frame *chain, size_t count);
void answer_put_verdict(struct buffer *answer, const struct module_verdict *verdict);

typedef VECTOR(struct named_frame) named_frames;

/* The query of the next chain, or NULL at the verdict. Strings point into the answer. */
const struct naming_query *answer_next_chain(const struct naming_job *job, struct cursor *answer,
                                             named_frames *chain);

/* The verdict of a job that has run, even if its worker failed. */
struct module_verdict naming_job_verdict(const struct naming_job *job);
