/* Opens a capture and loads its definitions, for reader.h. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"
#include "base/text/units.h"
#include "capture/chunk.h"
#include "capture/fields.h"
#include "capture/read/call_reader.h"
#include "capture/source.h"
#include "capture/write/replace.h"

static void load_string(struct capture *capture, const void *data, size_t size)
{
    char *copy = xcalloc(size + 1, 1);
    if (size)
        memcpy(copy, data, size);
    vector_push(&capture->strings, (struct str){copy, size});
}

static void load_module(struct capture *capture, struct cursor *body)
{
    struct capture_module module = {.flags = read_u32(body)};
    module.path = read_string_id(capture, body);
    module.build_id = read_string_id(capture, body);
    module.file_size = cursor_varint(body);
    module.content_id = read_string_id(capture, body);
    vector_push(&capture->modules, module);
    vector_push(&capture->module_symbols, (struct capture_module_symbols){0});
}

static void load_module_symbols(struct capture *capture, struct cursor *body)
{
    module_id id = read_id(body, capture->modules.size);
    struct capture_module_symbols symbols = {.quality = read_below(body, SYMBOLS_QUALITY_COUNT)};
    symbols.problem = read_string_id(capture, body);
    symbols.cure = read_string_id(capture, body);
    if (!body->failed)
        capture->module_symbols.data[id] = symbols;
}

static void load_frame(struct capture *capture, struct cursor *body)
{
    struct capture_frame frame = {.kind = read_below(body, FRAME_KIND_COUNT)};
    frame.flags = read_u32(body);
    frame.name = read_string_id(capture, body);
    frame.file = read_string_id(capture, body);
    frame.line = read_u32(body);
    frame.first_line = read_u32(body);
    frame.module = read_below(body, capture->modules.size);
    frame.address = cursor_varint(body);
    if (body->left) {
        frame.column = read_u32(body);
        frame.end_column = read_u32(body);
        frame.extra_lines = read_u32(body);
        frame.opcode = read_string_id(capture, body);
        frame.base_opcode = read_string_id(capture, body);
    }
    vector_push(&capture->frames, frame);
}

static void load_replacement(struct capture *capture, struct cursor *body)
{
    frame_id recorded = read_id(body, capture->frames.size);
    size_t start = capture->chains.size;
    for (uint32_t count = read_id(body, CAPTURE_CHAIN_LIMIT + 1); count; count--)
        vector_push(&capture->chains, read_id(body, capture->frames.size));
    vector_push(&capture->chains, 0);
    if (!body->failed)
        map_put(&capture->replacements, recorded, start);
}

static void load_stacks(struct capture *capture, struct cursor *body)
{
    stack_id parent = read_below(body, capture->stacks.size);
    while (body->left) {
        frame_id frame = read_id(body, capture->frames.size);
        if (body->failed)
            return;
        vector_push(&capture->stacks, (struct capture_stack){parent, frame});
        parent = (stack_id)capture->stacks.size - 1;
    }
}

static void load_process(struct capture *capture, struct cursor *body)
{
    process_id id = read_id(body, capture->processes.size + 1);
    struct capture_process process = {.pid = read_u32(body)};
    process.parent_pid = read_u32(body);
    process.command = read_string_id(capture, body);
    process.python_version = read_string_id(capture, body);
    process.host = read_string_id(capture, body);
    process.rank = read_u32(body);
    for (size_t kind = 0; kind < CALLEE_KIND_COUNT && body->left && !body->failed; kind++) {
        process.costs.calls[kind].inside_ns = read_u32(body);
        process.costs.calls[kind].outside_ns = read_u32(body);
    }
    if (body->left)
        process.cgroup = read_string_id(capture, body);
    if (body->left)
        process.costs.line_ns = read_u32(body);
    if (body->failed)
        return;
    if (id == capture->processes.size)
        vector_push(&capture->processes, process);
    capture->processes.data[id] = process;
}

static void load_thread(struct capture *capture, struct cursor *body)
{
    thread_id id = read_id(body, capture->threads.size + 1);
    struct capture_thread thread = {.process = read_id(body, capture->processes.size)};
    thread.tid = read_u32(body);
    thread.name = read_string_id(capture, body);
    if (body->failed)
        return;
    if (id == capture->threads.size) {
        vector_push(&capture->threads, thread);
        vector_push(&capture->thread_calls, (struct capture_thread_calls){0});
    }
    capture->threads.data[id] = thread;
}

/* Its sessions have no kind, and these were all of its back ends. */
static enum capture_kind kind_in_release_1(const char *backend)
{
    if (strcmp(backend, "bpf") == 0 || strcmp(backend, "ptrace") == 0)
        return CAPTURE_SAMPLED;
    return strcmp(backend, "agent") == 0 ? CAPTURE_TRACED : CAPTURE_OTHER;
}

static void load_session(struct capture *capture, struct cursor *body)
{
    struct capture_session *session = &capture->session;
    session->recorder = read_string_id(capture, body);
    session->backend = read_string_id(capture, body);
    session->host = read_string_id(capture, body);
    session->period_ns = cursor_varint(body);
    session->start_ns = cursor_varint(body);
    session->wall_offset_ns = cursor_zigzag(body);
    session->rank = read_u32(body);
    session->kind = body->left ? read_u32(body)
                               : kind_in_release_1(capture_string(capture, session->backend).data);
}

static void load_loss(struct capture *capture, struct cursor *body)
{
    struct capture_loss added = {.cause = read_string_id(capture, body)};
    added.count = cursor_varint(body);
    if (body->failed || !added.count)
        return;
    size_t place = map_get(&capture->loss_places, added.cause);
    if (place) {
        capture->losses.data[place - 1].count += added.count;
        return;
    }
    vector_push(&capture->losses, added);
    map_put(&capture->loss_places, added.cause, capture->losses.size);
}

static void load_patches(struct capture *capture, struct cursor *body)
{
    struct capture_patches added = {.module = read_below(body, capture->modules.size)};
    added.patchable = read_u32(body);
    added.patched = read_u32(body);
    if (body->failed)
        return;
    size_t place = map_get(&capture->patch_places, added.module);
    if (place) {
        capture->patches.data[place - 1] = added;
        return;
    }
    vector_push(&capture->patches, added);
    map_put(&capture->patch_places, added.module, capture->patches.size);
}

static void load_unpatched(struct capture *capture, struct cursor *body)
{
    struct capture_unpatched function = {.module = read_below(body, capture->modules.size)};
    function.name = read_string_id(capture, body);
    function.reason = read_string_id(capture, body);
    if (!body->failed)
        vector_push(&capture->unpatched, function);
}

static void load_measure(struct capture *capture, struct cursor *body)
{
    struct capture_measure measure = {.name = read_id(body, capture->strings.size)};
    measure.unit = read_id(body, capture->strings.size);
    measure.kind = read_u32(body);
    measure.period = cursor_varint(body);
    if (!body->failed)
        vector_push(&capture->measures, measure);
}

static void load_labels(struct capture *capture, struct cursor *body)
{
    struct capture_label_set set = {capture->labels.size,
                                    read_below(body, CAPTURE_LABEL_LIMIT + 1)};
    for (size_t i = 0; i < set.count; i++) {
        string_id key = read_string_id(capture, body);
        vector_push(&capture->labels, (struct capture_label){key, read_string_id(capture, body)});
    }
    vector_push(&capture->label_sets, set);
}

static void load_source(struct capture *capture, struct cursor *body)
{
    struct capture_source source = {.file = read_string_id(capture, body)};
    source.path = read_string_id(capture, body);
    source.hash = cursor_varint(body);
    source.package_depth = read_u32(body);
    source.is_installed = body->left ? read_u32(body) : 0;
    source.entry_module = body->left ? read_string_id(capture, body) : 0;
    if (body->failed)
        return;
    uint32_t id = intern(&capture->source_files, capture_string(capture, source.file), NULL);
    if (id > capture->sources.size)
        vector_push(&capture->sources, source);
    else if (source.path && source.hash == SOURCE_HASH_WITHHELD)
        return;
    else if (capture->sources.data[id - 1].path &&
             capture->sources.data[id - 1].hash == SOURCE_HASH_WITHHELD)
        capture->sources.data[id - 1] = source;
    else if (!source.path || capture->sources.data[id - 1].hash != source.hash)
        capture->sources.data[id - 1].path = 0;
}

const struct capture_source *capture_find_source(const struct capture *capture, struct str file)
{
    uint32_t id = intern_find(&capture->source_files, file);
    return id ? &capture->sources.data[id - 1] : NULL;
}

static void load_definition(struct capture *capture, uint64_t kind, struct cursor *body)
{
    switch (kind) {
    case RECORD_STRING:
        load_string(capture, body->position, body->left);
        break;
    case RECORD_MODULE:
        load_module(capture, body);
        break;
    case RECORD_FRAME:
        load_frame(capture, body);
        break;
    case RECORD_STACKS:
        load_stacks(capture, body);
        break;
    case RECORD_PROCESS:
        load_process(capture, body);
        break;
    case RECORD_THREAD:
        load_thread(capture, body);
        break;
    case RECORD_SESSION:
        load_session(capture, body);
        break;
    case RECORD_LOSS:
        load_loss(capture, body);
        break;
    case RECORD_NOTE:
        vector_push(&capture->notes, read_string_id(capture, body));
        break;
    case RECORD_USER: {
        uint32_t uid = read_u32(body);
        vector_push(&capture->users, (struct capture_user){uid, read_u32(body)});
        break;
    }
    case RECORD_MEASURE:
        load_measure(capture, body);
        break;
    case RECORD_LABELS:
        load_labels(capture, body);
        break;
    case RECORD_SOURCE:
        load_source(capture, body);
        break;
    case RECORD_EXIT_STATUS:
        capture->exit_status = read_u32(body);
        break;
    case RECORD_PROGRESS:
        capture->end_ns = cursor_varint(body);
        break;
    case RECORD_END:
        capture->complete = true;
        break;
    case RECORD_REPLACEMENT:
        load_replacement(capture, body);
        break;
    case RECORD_MODULE_SYMBOLS:
        load_module_symbols(capture, body);
        break;
    case RECORD_PATCHES:
        load_patches(capture, body);
        break;
    case RECORD_UNPATCHED:
        load_unpatched(capture, body);
        break;
    default: /* from a later release */
        break;
    }
}

static bool load_definitions(struct capture *capture, const struct buffer *records)
{
    struct cursor cursor = cursor_make(records->data, records->size), body;
    uint64_t kind;
    while (next_record(&cursor, &kind, &body)) {
        load_definition(capture, kind, &body);
        if (body.failed)
            return false;
    }
    return !cursor.failed;
}

/* Definitions stay in memory, and a few kilobytes can unpack to a whole chunk. */
static bool may_unpack(struct capture *capture, const struct chunk_header *header)
{
    enum {
        FREE_SIZE = 128 << 20,
        RATIO_LIMIT = 100,
    };
    capture->defined_size += header->size;
    if (capture->defined_size <=
        FREE_SIZE + RATIO_LIMIT * (capture->file_size + header->stored_size))
        return true;
    log_warning(
        "%s unpacks to over %d times its size, which no recording does; the rest is not read",
        capture->path, RATIO_LIMIT);
    return false;
}

void capture_read_more(struct capture *capture, uint64_t end)
{
    cleanup(buffer_deinit) struct buffer stored = {0};
    cleanup(buffer_deinit) struct buffer records = {0};
    struct chunk_header header;
    while (capture->file_size < end &&
           chunk_read(capture->fd, capture->file_size, &header, &stored)) {
        if (header.kind == CHUNK_EVENTS)
            vector_push(&capture->event_chunks, capture->file_size);
        bool sound = true;
        if (header.kind == CHUNK_DEFINITIONS)
            sound = may_unpack(capture, &header) && chunk_unpack(&header, &stored, &records) &&
                    load_definitions(capture, &records);
        if (header.kind == CHUNK_CALLS) {
            sound = capture_index_block(
                capture, capture->file_size,
                cursor_make(stored.data + CHUNK_HEADER_SIZE, header.stored_size));
        }
        if (!sound) {
            capture->complete = false;
            break;
        }
        capture->file_size += stored.size;
    }
    capture->end_ns = MAX(capture->end_ns, capture->session.start_ns);
    vector_for_each(calls, &capture->thread_calls)
        capture->end_ns = MAX(capture->end_ns, calls->last_ns);
}

/* The reader makes two passes, so what comes through a pipe is first copied to memory. */
static bool spool(int *fd)
{
    auto_close int source = take_fd(fd);
    *fd = memfd_create("capture", MFD_CLOEXEC);
    char block[16384];
    while (*fd >= 0) {
        ssize_t count = TEMP_FAILURE_RETRY(read(source, block, sizeof block));
        if (count < 0 && errno == EAGAIN) /* another program left it non-blocking */
            poll(&(struct pollfd){.fd = source, .events = POLLIN}, 1, -1);
        else if (count <= 0 || !file_write_all(*fd, block, (size_t)count))
            return count == 0;
    }
    return false;
}

static struct error *read_error(int errnum, const char *path)
{
    struct error *error = error_errno(errnum, "cannot read %s", path);
    if (errnum == EACCES)
        return error_cure(error, "captures are private: read it as its owner, or use chmod");
    return error_cure(error, "name a capture file, or make one with 'pyweft record'");
}

static struct error *read_header(struct capture *capture)
{
    uint8_t bytes[CAPTURE_HEADER_SIZE] = {0};
    bool whole = file_read_at(capture->fd, 0, bytes, sizeof bytes);
    if (!whole && errno != ENODATA && errno != ESPIPE)
        return read_error(errno, capture->path);

    struct cursor version = cursor_make(bytes + CAPTURE_MAGIC_SIZE, 4);
    capture->format_version = (uint32_t)cursor_le(&version, 4);
    if (!whole || memcmp(bytes, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE) != 0 ||
        !capture->format_version) {
        return error_cure(error_new("%s is not a pyweft capture", capture->path),
                          "name a file that 'pyweft record' wrote");
    }
    if (capture->format_version > CAPTURE_FORMAT_VERSION) {
        return error_cure(error_new("%s has format version %u, and this pyweft reads up to %d",
                                    capture->path, capture->format_version, CAPTURE_FORMAT_VERSION),
                          "upgrade pyweft");
    }
    return NULL;
}

static struct error *load(struct capture *capture, uint64_t end)
{
    TRY(read_header(capture));
    load_string(capture, "", 0);
    vector_push(&capture->modules, (struct capture_module){0});
    vector_push(&capture->module_symbols, (struct capture_module_symbols){0});
    vector_push(&capture->frames, (struct capture_frame){0});
    vector_push(&capture->stacks, (struct capture_stack){0});
    vector_push(&capture->processes, (struct capture_process){0});
    vector_push(&capture->threads, (struct capture_thread){0});
    vector_push(&capture->thread_calls, (struct capture_thread_calls){0});
    vector_push(&capture->blocks, (struct capture_block){0});
    vector_push(&capture->measures, (struct capture_measure){0});
    vector_push(&capture->label_sets, (struct capture_label_set){0});
    vector_push(&capture->chains, 0);
    capture->file_size = CAPTURE_HEADER_SIZE;
    capture_read_more(capture, end);
    return NULL;
}

struct error *capture_open(const char *path, struct capture *capture)
{
    *capture = (struct capture){.path = xstrdup(path)};
    /* Opening it anew fails for a socket, and for a file or a pipe of another user. */
    capture->fd = strcmp(path, "/dev/stdin") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                  : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (capture->fd < 0 || fstat(capture->fd, &status) < 0 ||
        ((S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) && !spool(&capture->fd)))
        return read_error(errno, path);
    TRY(load(capture, UINT64_MAX));
    capture_apply_replacements(capture);
    return NULL;
}

static struct error *open_descriptor(int fd, const char *path, uint64_t end,
                                     struct capture *capture)
{
    *capture = (struct capture){.path = xstrdup(path), .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    return capture->fd < 0 ? read_error(errno, path) : load(capture, end);
}

struct error *capture_open_and_warn(const char *path, struct capture *capture)
{
    TRY(capture_open(path, capture));
    if (!capture->complete) {
        log_warning("%s is incomplete (cut short, damaged or still being recorded); "
                    "showing the %s that can be read",
                    capture->path,
                    format_duration(capture->end_ns - capture->session.start_ns).text);
    }
    return NULL;
}

struct error *capture_open_fd(int fd, struct capture *capture)
{
    auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
    return capture_open(path, capture);
}

struct error *capture_open_recorded(int fd, const char *path, struct capture *capture)
{
    return open_descriptor(fd, path, UINT64_MAX, capture);
}

struct error *capture_open_growing(int fd, const char *path, struct capture *capture)
{
    return open_descriptor(fd, path, 0, capture);
}

void capture_replace_string(struct capture *capture, string_id id, struct str text)
{
    free((char *)capture->strings.data[id].data);
    load_string(capture, text.data, text.size);
    capture->strings.data[id] = capture->strings.data[--capture->strings.size];
}

void capture_deinit(struct capture *capture)
{
    if (!capture->path)
        return;
    vector_for_each(text, &capture->strings)
        free((void *)text->data);
    vector_deinit(&capture->strings);
    vector_deinit(&capture->modules);
    vector_deinit(&capture->module_symbols);
    vector_deinit(&capture->frames);
    vector_deinit(&capture->stacks);
    vector_deinit(&capture->processes);
    vector_deinit(&capture->threads);
    vector_deinit(&capture->thread_calls);
    vector_deinit(&capture->blocks);
    vector_deinit(&capture->measures);
    vector_deinit(&capture->label_sets);
    vector_deinit(&capture->labels);
    vector_deinit(&capture->patches);
    vector_deinit(&capture->unpatched);
    vector_deinit(&capture->losses);
    vector_deinit(&capture->notes);
    vector_deinit(&capture->users);
    vector_deinit(&capture->sources);
    intern_deinit(&capture->source_files);
    vector_deinit(&capture->event_chunks);
    map_deinit(&capture->loss_places);
    map_deinit(&capture->patch_places);
    map_deinit(&capture->replacements);
    vector_deinit(&capture->chains);
    vector_deinit(&capture->stack_ids);
    vector_deinit(&capture->grafts);
    cleanup_close(&capture->fd);
    free(capture->path);
    capture->path = NULL;
}

const struct capture_frame *capture_call_frame(const struct capture *capture, frame_id id)
{
    size_t chain = map_get(&capture->replacements, id);
    return &capture->frames.data[chain ? capture->chains.data[chain] : id];
}
