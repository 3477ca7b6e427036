#include "import/import.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/log.h"
#include "base/map.h"
#include "capture/memory.h"
#include "capture/write/writer.h"
#include "import/binaries.h"
#include "symbols/search/content_id.h"
#include "symbols/unwind_tables.h"

enum {
    PROFILE_SIZE_LIMIT = 1 << 30,
    /* A record counts its samples, so a small file can claim billions. Past this, each is one. */
    SEPARATE_SAMPLE_LIMIT = 1 << 23,
};

/* What a mapping became when an address first fell into it. */
struct mapped_module {
    module_id id;
    struct elf_file file;
    uint64_t address; /* of the mapping's first byte: the file's own, or else its offset */
};

struct importer {
    const struct naming_options *options;
    struct gperftools_profile profile;
    struct timespec written;
    struct capture_writer *writer;
    struct mapped_module *modules; /* one for each mapping */
    struct map frames;             /* run-time address -> frame */
};

static void importer_deinit(struct importer *importer)
{
    for (size_t i = 0; importer->modules && i < importer->profile.mappings.size; i++)
        elf_file_deinit(&importer->modules[i].file);
    free(importer->modules);
    map_deinit(&importer->frames);
    capture_writer_destroy(importer->writer);
    gperftools_profile_deinit(&importer->profile);
}

static string_id add_text(struct importer *importer, const char *text)
{
    return capture_add_string(importer->writer, str_from(text ? text : ""));
}

static const char *module_path(const struct gperftools_mapping *mapping)
{
    return *mapping->path ? mapping->path : "[jit]";
}

static void add_module(struct importer *importer, const struct gperftools_mapping *mapping,
                       struct mapped_module *module)
{
    struct elf_file *file = &module->file;
    import_open_binary(mapping, importer->written, importer->options, file);
    module->address = *mapping->path ? mapping->offset : mapping->start;
    struct capture_module description = {.path = add_text(importer, module_path(mapping))};
    if (file->elf) {
        GElf_Sym symbol;
        auto_free char *content_id = file->build_id ? NULL : content_id_compute(file);
        elf_file_code_address(file, mapping->offset, mapping->end - mapping->start,
                              &module->address);
        if (elf_file_find_symbol(file, SHT_DYNSYM, "PyEval_EvalCode", &symbol))
            description.flags |= MODULE_INTERPRETER;
        description.build_id = add_text(importer, file->build_id);
        description.content_id = add_text(importer, content_id);
        description.file_size = file->size;
    }
    module->id = capture_add_module(importer->writer, &description);
}

static struct mapped_module *module_of(struct importer *importer,
                                       const struct gperftools_mapping *mapping)
{
    struct mapped_module *module = &importer->modules[mapping - importer->profile.mappings.data];
    if (!module->id)
        add_module(importer, mapping, module);
    return module;
}

/* Without the file, any code of the C library or of the kernel may be one. */
static bool is_signal_trampoline(struct importer *importer, uint64_t address)
{
    const struct gperftools_mapping *mapping = gperftools_mapping_at(&importer->profile, address);
    if (!mapping)
        return false;
    const struct mapped_module *module = module_of(importer, mapping);
    const char *name = path_base(mapping->path);
    if (!module->file.elf)
        return starts_with(name, "libc.") || starts_with(name, "libc-") ||
               starts_with(name, "libpthread") || starts_with(name, "[v");
    Dwarf_CFI *tables = unwind_tables_open_any(&module->file);
    auto_free Dwarf_Frame *row = NULL;
    bool is_signal_frame = false;
    if (tables && !dwarf_cfi_addrframe(tables, module->address + (address - mapping->start), &row))
        dwarf_frame_info(row, NULL, NULL, &is_signal_frame);
    dwarf_cfi_end(tables);
    return is_signal_frame;
}

/*
 * An older libprofiler unwinds from inside its signal handler, and puts the interrupted address in
 * front. The trampoline, and perhaps the handler, then pose as that address's callers.
 */
static void drop_profilers_frames(struct importer *importer)
{
    enum {
        MOST_FRAMES = 2
    };
    for (size_t depth = MOST_FRAMES; depth; depth--) {
        uint64_t address = gperftools_usual_address(&importer->profile, depth);
        if (address && is_signal_trampoline(importer, address)) {
            gperftools_drop_callers(&importer->profile, depth, address);
            return;
        }
    }
}

static frame_id add_frame(struct importer *importer, uint64_t address)
{
    struct capture_frame frame = {.kind = FRAME_NATIVE, .flags = FRAME_UNNAMED, .address = address};
    const struct gperftools_mapping *mapping = gperftools_mapping_at(&importer->profile, address);
    if (mapping) {
        const struct mapped_module *module = module_of(importer, mapping);
        frame.kind = *mapping->path ? FRAME_NATIVE : FRAME_JIT;
        frame.module = module->id;
        frame.address = module->address + (address - mapping->start);
    }
    auto_free char *name = xasprintf(
        "%s+0x%" PRIx64, mapping ? path_base(module_path(mapping)) : "[unknown]", frame.address);
    frame.name = add_text(importer, name);
    return capture_add_frame(importer->writer, &frame);
}

static stack_id add_stack(struct importer *importer, const struct gperftools_record *record)
{
    auto_free frame_id *frames = xcalloc(record->depth + 1, sizeof *frames);
    for (size_t i = 0; i < record->depth; i++) {
        /* One byte before a return address is inside the call, and so on the call's line. */
        uint64_t address = importer->profile.addresses.data[record->first + i] -
                           (i > 0 || !importer->profile.period_us);
        frame_id frame = (frame_id)map_get(&importer->frames, address);
        if (!frame)
            map_put(&importer->frames, address, frame = add_frame(importer, address));
        frames[record->depth - 1 - i] = frame;
    }
    return capture_add_stack(importer->writer, frames, record->depth);
}

/* The profile has one list of stacks, with no processes, threads or times. */
static thread_id add_session(struct importer *importer, const char *profile_path)
{
    struct capture_session session = {.period_ns = importer->profile.period_us * NS_PER_US};
    session.recorder = add_text(importer, PYWEFT_VERSION);
    session.backend = add_text(importer, "gperftools");
    session.wall_offset_ns = (int64_t)((uint64_t)importer->written.tv_sec * NS_PER_S);
    capture_set_session(importer->writer, &session);
    capture_add_note(importer->writer,
                     "imported from gperftools, which records no Python frames, threads or times");

    struct str command = {profile_path, strlen(profile_path) + 1};
    struct capture_process process = {.command = capture_add_string(importer->writer, command)};
    struct capture_thread thread = {.process = capture_put_process(importer->writer, 0, &process)};
    return capture_put_thread(importer->writer, 0, &thread);
}

/* Returns the time at their end. */
static uint64_t write_samples(struct importer *importer, thread_id thread)
{
    uint64_t period_ns = importer->profile.period_us * NS_PER_US, written = 0;
    struct capture_sample sample = {.thread = thread, .state = STATE_CPU};
    drop_profilers_frames(importer);
    vector_for_each(record, &importer->profile.records) {
        uint64_t copies = written + record->count <= SEPARATE_SAMPLE_LIMIT ? record->count : 1;
        sample.stack = add_stack(importer, record);
        sample.weight_ns = record->count / copies * period_ns;
        for (written += copies; copies; copies--) {
            capture_add_sample(importer->writer, &sample);
            sample.time_ns += sample.weight_ns;
        }
    }
    return sample.time_ns;
}

/* One value stands for all those blocks, at their mean size. */
static void write_blocks(struct importer *importer, const char *name, struct capture_value value,
                         struct gperftools_blocks blocks)
{
    if (!blocks.count || !blocks.bytes)
        return;
    uint64_t interval = importer->profile.interval;
    struct capture_measure measure = {.name = add_text(importer, name), .period = interval};
    measure.unit = add_text(importer, MEMORY_UNIT);
    value.measure = capture_add_measure(importer->writer, &measure);
    value.size = MAX(blocks.bytes / blocks.count, 1);
    double chance = interval ? -expm1(-(double)value.size / (double)interval) : 1;
    value.amount = interval ? (uint64_t)fmin((double)blocks.bytes / chance, 0x1p62) : blocks.bytes;
    capture_add_value(importer->writer, &value);
}

/* The freed blocks come and go at once, so that the peak is what was live at the dump. */
static void write_heap(struct importer *importer, thread_id thread)
{
    struct capture_value value = {.thread = thread};
    vector_for_each(record, &importer->profile.records) {
        struct gperftools_blocks live = record->live, all = record->allocated;
        struct gperftools_blocks freed = {all.count - MIN(all.count, live.count),
                                          all.bytes - MIN(all.bytes, live.bytes)};
        value.stack = add_stack(importer, record);
        value.object++;
        write_blocks(importer, MEASURE_ALLOCATED, value, freed);
        write_blocks(importer, MEASURE_FREED, value, freed);
        write_blocks(importer, MEASURE_ALLOCATED, value, live);
    }
}

static struct error *write_profile(struct importer *importer, thread_id thread)
{
    uint64_t end_ns = 0;
    if (importer->profile.period_us)
        end_ns = write_samples(importer, thread);
    else
        write_heap(importer, thread);
    return importer->profile.complete ? capture_writer_finish(importer->writer, end_ns)
                                      : capture_writer_flush(importer->writer, end_ns);
}

static struct error *read_profile(struct importer *importer, const char *path)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    auto_close int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || !file_read_all(fd, PROFILE_SIZE_LIMIT, &contents) || fstat(fd, &status) < 0) {
        return error_cure(error_errno(errno, "cannot read %s", path), GPERFTOOLS_CURE);
    }
    importer->written = status.st_mtim;
    TRY(gperftools_parse(buffer_str(&contents), path, &importer->profile));
    if (!importer->profile.complete) {
        log_warning("%s is cut short or damaged; %s", path,
                    importer->profile.mappings.size
                        ? "importing what can be read"
                        : "its list of mapped files is missing, so frames have no names");
    }
    return NULL;
}

static void find_held(void *context, module_id id, held_files *files)
{
    const struct importer *importer = context;
    for (size_t i = 0; i < importer->profile.mappings.size; i++) {
        const struct mapped_module *module = &importer->modules[i];
        if (module->id == id && module->file.elf) {
            const char *path = importer->profile.mappings.data[i].path;
            vector_push(files, (struct held_file){.fd = module->file.fd, .path = path});
        }
    }
}

struct error *import_gperftools(const char *profile_path, int fd, const char *output_path,
                                const struct naming_options *options)
{
    cleanup(importer_deinit) struct importer importer = {.options = options};
    TRY(read_profile(&importer, profile_path));
    importer.modules = xcalloc(importer.profile.mappings.size + 1, sizeof *importer.modules);
    importer.writer = capture_writer_create(fd, output_path);
    TRY(write_profile(&importer, add_session(&importer, profile_path)));

    struct naming_options with_files = *options;
    with_files.find_held = find_held;
    with_files.context = &importer;
    return naming_pass(fd, output_path, &with_files);
}
