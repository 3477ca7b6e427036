#include "sample/tracker.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "target/jit/gdb_jit.h"

enum {
    SEARCH_INTERVAL_NS = 20 * NS_PER_MS
};

/* The decoder caches frame ids, so the next capture needs a new one. */
static void rotate_tracker(void *state, struct thread *thread, struct capture_copy *copy)
{
    (void)thread, (void)copy;
    struct tracker *tracker = state;
    enum unwind_method method = decoder_method(tracker->decoder);
    decoder_destroy(tracker->decoder);
    tracker->decoder = decoder_create(tracker->writer);
    decoder_set_method(tracker->decoder, method);
}

static void deinit_tracker(void *state)
{
    walker_destroy(((struct tracker *)state)->walker);
    decoder_destroy(((struct tracker *)state)->decoder);
}

struct tracker *tracker_of(struct registry *registry)
{
    static const struct slot_type type = {sizeof(struct tracker), .rotate = rotate_tracker,
                                          .deinit = deinit_tracker, .is_permanent = true};
    struct tracker *tracker = registry_slot(registry, &type);
    if (!tracker->registry)
        *tracker = (struct tracker){registry, registry->writer, decoder_create(registry->writer),
                                    .walker = walker_create()};
    return tracker;
}

/* Returns the text, which the caller frees, unless the capture has it already. */
static char *add_note(struct tracker *tracker, const char *format, va_list arguments)
{
    char *text = xvasprintf(format, arguments);
    if (capture_add_note(tracker->writer, text))
        return text;
    free(text);
    return NULL;
}

void tracker_warn(struct tracker *tracker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    auto_free char *text = add_note(tracker, format, arguments);
    va_end(arguments);
    if (text)
        log_warning("%s", text);
}

void tracker_remark(struct tracker *tracker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    auto_free char *text = add_note(tracker, format, arguments);
    va_end(arguments);
    if (text)
        log_info("%s", text);
}

bool tracker_check_refusal(struct tracker *tracker, const struct process *process)
{
    /* Rights are checked before the address, and after it is known that the process is alive. */
    errno = 0;
    if (process->core || memory_read(process_memory(process), 0, &(char){0}, 1) || errno != EPERM)
        return false;
    tracker_warn(tracker,
                 "a process may not be read, so its stacks are missing: it has made itself "
                 "undumpable, changed its user or run a privileged program; run pyweft with sudo, "
                 "or with CAP_SYS_PTRACE");
    return true;
}

/* When a process was last searched for an interpreter. */
struct interpreter_search {
    uint64_t space_version, next_ns;
};

static bool search_interpreter(struct tracker *tracker, struct process *process, uint64_t now_ns)
{
    static const struct slot_type type = {sizeof(struct interpreter_search), .is_permanent = true};
    struct interpreter_search *search = process_slot(process, &type);
    struct interpreter *interpreter = &process->interpreter;
    bool due = search->space_version != process->space.version ||
               (interpreter->binary && now_ns >= search->next_ns);
    if (!due || interpreter->is_live)
        return false;
    search->space_version = process->space.version;
    search->next_ns = now_ns + SEARCH_INTERVAL_NS;
    bool has_changed = interpreter_find(interpreter, &process->space, process_memory(process));
    if (interpreter->binary && !interpreter->is_live)
        tracker_check_refusal(tracker, process);
    if (!has_changed)
        return false;
    if (!interpreter->binary)
        return true;

    tracker->has_seen_python = true;
    process_describe(process, 0,
                     capture_add_string(tracker->writer, str_from(interpreter->binary->version)));
    if (interpreter->binary->why_unreadable) {
        tracker_warn(
            tracker,
            "CPython %s in %s is not supported, so only its native frames are recorded: %s",
            interpreter->binary->version, interpreter->module->path,
            interpreter->binary->why_unreadable);
    }
    return true;
}

bool tracker_update_python(struct tracker *tracker, struct process *process, uint64_t now_ns)
{
    if (!process->has_program)
        return false;
    bool retired = code_table_retire_if_large(&process->codes);
    process->interpreter.process.salt += retired;
    return search_interpreter(tracker, process, now_ns) || retired;
}

struct decoded tracker_decode_uncounted(struct tracker *tracker, struct process *process,
                                        const struct snapshot *snapshot)
{
    struct decode_context context = {&process->interpreter, &process->codes};
    struct decoded decoded = decoder_finish(tracker->decoder, &context, snapshot);
    if (decoded.jit) {
        gdb_jit_update(decoded.jit, decoded.is_new_jit, &process->space, process_memory(process));
    }
    return decoded;
}

void tracker_count_loss(struct tracker *tracker, const struct process *process,
                        const struct snapshot *snapshot, enum loss_cause loss)
{
    if (!loss)
        return;
    capture_add_loss(tracker->writer, loss, 1);
    uint64_t pc = snapshot->registers.value[REGISTER_PC];
    const struct mapping *mapping = address_space_find(&process->space, pc);
    log_debug("%s in process %d at %s+0x%" PRIx64, loss_name(loss), process->pid,
              mapping ? mapping->module->path : "", pc - (mapping ? mapping->bias : 0));
}

struct decoded tracker_decode(struct tracker *tracker, struct process *process,
                              const struct snapshot *snapshot)
{
    struct decoded decoded = tracker_decode_uncounted(tracker, process, snapshot);
    tracker_count_loss(tracker, process, snapshot, decoded.loss);
    return decoded;
}
