/*
 * Reads a capture. Opening loads every definition; events are streamed, so memory follows the
 * number of distinct stacks. A file that is cut or damaged reads up to its last whole chunk.
 *
 * Every id in a table or an event is checked: it can index its table at once.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/vector.h"
#include "capture/read/model.h"

/* A chunk of one thread's calls, which call_reader.h reads. */
struct capture_block {
    uint64_t offset;
    uint32_t next; /* of the same thread, or 0 */
};

struct capture_thread_calls {
    uint64_t count, first_ns, last_ns;
    uint32_t first_block, last_block; /* 0 if the thread was not traced */
};

/* A run of the capture's `labels`. */
struct capture_label_set {
    size_t first, count;
};

/* Another stack for a sample, which is given by its place in a pass. */
struct capture_graft {
    uint64_t sample;
    stack_id stack;
};

struct capture {
    char *path;
    int fd;
    uint32_t format_version;
    bool complete;         /* its recorder finished it, and all of it is readable */
    uint64_t file_size;    /* of the part that is readable */
    uint64_t defined_size; /* of the definitions in it, unpacked */
    struct capture_session session;
    uint64_t end_ns;      /* how far the recording is known to reach */
    uint32_t exit_status; /* of a launched command; 0 if it has none */
    uint64_t calls;
    uint64_t traced_ns; /* from each thread's first record to its last, added up */

    /* Indexed by id. Element 0 is zeroed, and string 0 is empty. Strings end with a NUL. */
    VECTOR(struct str) strings;
    VECTOR(struct capture_module) modules;
    VECTOR(struct capture_module_symbols) module_symbols;
    VECTOR(struct capture_frame) frames;
    VECTOR(struct capture_stack) stacks;
    VECTOR(struct capture_process) processes;
    VECTOR(struct capture_thread) threads;
    VECTOR(struct capture_thread_calls) thread_calls;
    VECTOR(struct capture_block) blocks;
    VECTOR(struct capture_measure) measures;
    VECTOR(struct capture_label_set) label_sets;

    /* Plain lists. */
    VECTOR(struct capture_loss) losses; /* one for each cause that occurred */
    VECTOR(string_id) notes;
    VECTOR(struct capture_label) labels;
    VECTOR(struct capture_user) users;
    VECTOR(struct capture_source) sources; /* one for each of `source_files` */
    struct intern_table source_files;
    VECTOR(struct capture_patches) patches; /* one for each module that -P applied to */
    VECTOR(struct capture_unpatched) unpatched;
    VECTOR(uint64_t) event_chunks;        /* file offsets */
    struct map loss_places, patch_places; /* cause or module -> its index in the list, plus 1 */

    /* What naming passes have added. capture_open has applied it to `stacks`. */
    struct map replacements;    /* recorded frame -> where its chain starts */
    VECTOR(frame_id) chains;    /* each outermost first, between zeros */
    VECTOR(stack_id) stack_ids; /* the file's ids -> those of `stacks`; empty if they are equal */

    VECTOR(struct capture_graft) grafts; /* in order; capture_next_sample applies them */
};

#define DEFAULT_CAPTURE_PATH "profile.weft"

/* `capture` needs capture_deinit either way. */
struct error *capture_open(const char *path, struct capture *capture) must_check;

/* The same, with a warning if the capture is incomplete. */
struct error *capture_open_and_warn(const char *path, struct capture *capture) must_check;

/*
 * Reads back a capture that pyweft has written to `fd`: by now its name, if it has one, may be
 * another file's. `capture` needs capture_deinit either way.
 */
struct error *capture_open_fd(int fd, struct capture *capture) must_check;

/*
 * For a naming pass: the stacks stay as they were recorded. `fd` stays the caller's, and `path` is
 * for messages.
 */
struct error *capture_open_recorded(int fd, const char *path, struct capture *capture) must_check;

/* For a file that is still being written: reads nothing until capture_read_more is called. */
struct error *capture_open_growing(int fd, const char *path, struct capture *capture) must_check;

/* Goes on from where the last call stopped, up to the offset `end`. */
void capture_read_more(struct capture *capture, uint64_t end);

/* In memory only. */
void capture_replace_string(struct capture *capture, string_id id, struct str text);

/* Accepts a zeroed capture. */
void capture_deinit(struct capture *capture);

static inline struct str capture_string(const struct capture *capture, string_id id)
{
    return capture->strings.data[id];
}

/* Returns the first of `*count`. */
static inline const struct capture_label *capture_labels(const struct capture *capture,
                                                         label_set_id id, size_t *count)
{
    *count = capture->label_sets.data[id].count;
    return *count ? &capture->labels.data[capture->label_sets.data[id].first] : NULL;
}

static inline string_id capture_process_host(const struct capture *capture, process_id id)
{
    string_id host = capture->processes.data[id].host;
    return host ? host : capture->session.host;
}

/* Plus 1; 0 for none. */
static inline uint32_t capture_process_rank(const struct capture *capture, process_id id)
{
    uint32_t rank = capture->processes.data[id].rank;
    return rank ? rank : capture->session.rank;
}

/* 0 for an earlier time. */
static inline uint64_t capture_since_start(const struct capture *capture, uint64_t time_ns)
{
    return time_ns - MIN(time_ns, capture->session.start_ns);
}

static inline bool measure_is(const struct capture *capture, measure_id id, const char *name)
{
    return str_equal(capture_string(capture, capture->measures.data[id].name), str_from(name));
}

static inline bool capture_has_calls(const struct capture *capture)
{
    return capture->blocks.size > 1;
}

/* Also true of a trace that caught no call. */
static inline bool capture_is_trace(const struct capture *capture)
{
    return capture_has_calls(capture) || capture->session.kind == CAPTURE_TRACED;
}

/* NULL if the recorder did not find the file that frames name so. */
const struct capture_source *capture_find_source(const struct capture *capture, struct str file);

/* The frame of a traced call, as naming passes have left it. */
const struct capture_frame *capture_call_frame(const struct capture *capture, frame_id id);

/*
 * One pass over the events, in the order written. That is close to time order, but a wait is
 * written when it ends. Start with {.capture = ...}.
 */
struct capture_events {
    const struct capture *capture;
    bool damaged;  /* the pass stopped early, at a record that makes no sense */
    bool is_quiet; /* set it to have no warning of that */
    size_t next_chunk, next_graft;
    uint64_t sample_count;
    struct buffer stored, records;
    struct cursor cursor;
    struct capture_sample last_sample;
    uint64_t last_event_ns, last_value_ns;
    uint64_t total; /* past 64 bits it is damage, so that no sum in a view wraps around */
};

void capture_events_deinit(struct capture_events *events);

/* False at the end. Each skips what the others read, so a pass uses only one of them. */
bool capture_next_sample(struct capture_events *events, struct capture_sample *sample);
bool capture_next_value(struct capture_events *events, struct capture_value *value);
bool capture_next_event(struct capture_events *events, struct capture_event *event);

/* NULL if the event has no field of that name and type. */
const struct capture_field *capture_event_field(const struct capture *capture,
                                                const struct capture_event *event, const char *name,
                                                enum field_type type);
