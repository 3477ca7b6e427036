#include "dump/core_files.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/log.h"
#include "target/core.h"
#include "target/link_map.h"

enum {
    VDSO_SIZE_LIMIT = 1 << 20,
    HEAD_SIZE = 4096, /* the smallest page */
};

/* How a file compares with what the core has of it. Of several, the highest is reported. */
enum likeness {
    LIKENESS_NO_FILE,
    LIKENESS_DIFFERENT,
    LIKENESS_UNKNOWN, /* the core has nothing to check it by */
    LIKENESS_SAME,
};

/* A file of the process, and what the core has by which to know it. */
struct wanted {
    const char *path;
    const uint8_t *head; /* what it must start with, or NULL if the core has lost that */
    /* One of these three says where it was loaded. */
    const struct core_mapping *mapping;
    const struct link_entry *link;
    bool is_program;

    bool is_code; /* so frames are missing without it */
    enum likeness best;
};

/* A core keeps the first page of each ELF file, which has its layout and mostly its build id. */
static bool is_elf_start(const struct core *core, const struct core_mapping *mapping,
                         uint8_t head[HEAD_SIZE])
{
    return mapping->offset == 0 && core_read(core, mapping->start, head, HEAD_SIZE) == HEAD_SIZE &&
           memcmp(head, ELFMAG, SELFMAG) == 0;
}

static uint64_t bias_of(const struct core *core, const struct wanted *wanted,
                        const struct elf_file *file)
{
    return wanted->is_program ? core->entry - file->header.e_entry : wanted->link->bias;
}

/* Stripping moves the section headers, which the ELF header tells of, so that is left out. */
static bool agree(const uint8_t *a, const uint8_t *b, uint64_t offset, uint64_t size)
{
    uint64_t from = MAX(offset, sizeof(Elf64_Ehdr)), to = MIN(offset + size, HEAD_SIZE);
    return from >= to || memcmp(a + from, b + from, to - from) == 0;
}

/* The first page of a small file may also hold what the loader relocates, or the program writes. */
static enum likeness compare_head(const struct elf_file *file, const uint8_t *head)
{
    uint8_t start[HEAD_SIZE] = {0};
    const GElf_Ehdr *header = &file->header;
    bool is_same =
        pread(file->fd, start, sizeof start, 0) > 0 &&
        agree(start, head, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize);
    bool is_relocated = elf_file_has_text_relocations(file);
    vector_for_each(segment, &file->segments) {
        bool is_constant =
            segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && !is_relocated;
        if (is_constant || segment->p_type == PT_NOTE)
            is_same &= agree(start, head, segment->p_offset, segment->p_filesz);
    }
    return is_same ? LIKENESS_SAME : LIKENESS_DIFFERENT;
}

/* The loader writes to the dynamic section's page, so even a small core has that. */
static enum likeness compare_loaded(const struct core *core, const struct elf_file *file,
                                    uint64_t bias)
{
    if (bias % HEAD_SIZE)
        return LIKENESS_DIFFERENT;
    const GElf_Phdr *dynamic = elf_file_segment(file, PT_DYNAMIC);
    if (!dynamic || !core_read(core, dynamic->p_vaddr + bias, &(uint8_t){0}, 1))
        return LIKENESS_UNKNOWN;
    return link_map_matches((struct memory){.core = core}, file, bias) ? LIKENESS_SAME
                                                                       : LIKENESS_DIFFERENT;
}

static enum likeness compare(const struct core *core, const struct wanted *wanted,
                             const struct elf_file *file)
{
    if (wanted->head)
        return compare_head(file, wanted->head);
    const struct core_mapping *mapping = wanted->mapping;
    if (!mapping)
        return compare_loaded(core, file, bias_of(core, wanted, file));
    vector_for_each(segment, &file->segments) {
        if (segment->p_type == PT_LOAD && mapping->offset < segment->p_offset + segment->p_filesz) {
            uint64_t address = segment->p_vaddr - segment->p_offset + mapping->offset;
            return compare_loaded(core, file, mapping->start - address);
        }
    }
    return LIKENESS_DIFFERENT;
}

/*
 * Takes over `fd`, and gives it back if it is the file. One that cannot be checked will do only if
 * the user has named its directory.
 */
static int accept_file(const struct core *core, struct wanted *wanted, int fd, bool is_named)
{
    if (fd < 0)
        return -1;
    cleanup(elf_file_deinit) struct elf_file file;
    struct error *error = elf_file_open(fd, wanted->path, &file);
    /* The host's own file of the same name is no changed one. */
    bool is_candidate = !error && architecture_of(&file.header) == core->arch;
    error_destroy(error);
    enum likeness likeness = is_candidate ? compare(core, wanted, &file) : LIKENESS_NO_FILE;
    wanted->best = MAX(wanted->best, likeness);
    return likeness >= (is_named ? LIKENESS_UNKNOWN : LIKENESS_SAME) ? take_fd(&file.fd) : -1;
}

/* A link to an absolute path stays inside the root. */
static int open_in_root(const char *root, const char *path)
{
    auto_close int directory = open(root, O_PATH | O_CLOEXEC);
    return file_open_handle(path_open_in_root(directory, path));
}

static int find_file(const struct dump *dump, struct wanted *wanted)
{
    const struct core *core = dump->core;
    const char *path = wanted->path, *sysroot = dump->options->sysroot;
    int fd = sysroot ? accept_file(core, wanted, open_in_root(sysroot, path), true) : -1;
    vector_for_each(directory, &dump->options->naming.debug_directories) {
        auto_free char *below = xasprintf("%s/%s", *directory, path);
        auto_free char *inside = xasprintf("%s/%s", *directory, path_base(path));
        fd = fd < 0 ? accept_file(core, wanted, file_open_regular(below), true) : fd;
        fd = fd < 0 ? accept_file(core, wanted, file_open_regular(inside), true) : fd;
    }
    return fd < 0 ? accept_file(core, wanted, file_open_regular(path), false) : fd;
}

/* NULL if it cannot be had, with a warning if it is known to have been an ELF file. */
static struct module *open_wanted(struct dump *dump, struct wanted *wanted)
{
    static const char *const problems[] = {
        [LIKENESS_NO_FILE] = "was not found",
        [LIKENESS_DIFFERENT] = "has changed since the core was made",
        [LIKENESS_UNKNOWN] = "cannot be checked against the core",
        [LIKENESS_SAME] = "cannot be read",
    };
    int fd = find_file(dump, wanted);
    struct module *module = NULL;
    if (fd >= 0) {
        error_destroy(module_table_open(&dump->registry.modules, fd, wanted->path, &module));
    } else if (wanted->is_code || !wanted->mapping) {
        log_warning("%s %s, so frames may be missing; name a directory with the right one in "
                    "--debug-dir, or the process's root in --sysroot",
                    wanted->path, problems[wanted->best]);
        dump->is_incomplete = true;
    }
    return module && module->file.elf ? module : NULL;
}

/* Of the mappings of one file that begin at `first`, for a core that has lost the file's head. */
static bool looks_like_code(const struct core *core, const struct core_mapping *first)
{
    const struct core_mapping *end = core->mappings.data + core->mappings.size;
    for (const struct core_mapping *each = first; each < end && !strcmp(each->path, first->path);
         each++) {
        const struct core_segment *segment = core_segment_at(core, each->start);
        if ((segment && segment->executable) || core->entry - each->start < each->end - each->start)
            return true;
    }
    return ends_with(first->path, ".so") || strstr(path_base(first->path), ".so.");
}

/* NULL if the mapping is not of an ELF file. */
static struct module *open_module(struct dump *dump, const struct core_mapping *mapping)
{
    uint8_t head[HEAD_SIZE];
    auto_free char *path = xstrdup(mapping->path);
    if (ends_with(path, MAPS_DELETED))
        path[strlen(path) - strlen(MAPS_DELETED)] = '\0';
    bool has_head = is_elf_start(dump->core, mapping, head);
    struct wanted wanted = {path, has_head ? head : NULL, mapping,
                            .is_code = has_head || looks_like_code(dump->core, mapping)};
    return open_wanted(dump, &wanted);
}

/* gcore leaves out even the headers of mappings that are as in their file. */
static bool holds_code(const struct core *core, const struct core_mapping *mapping)
{
    const struct core_segment *segment = core_segment_at(core, mapping->start);
    uint64_t address;
    return segment ? segment->executable
                   : elf_file_code_address(mapping->file, mapping->offset,
                                           mapping->end - mapping->start, &address);
}

/* A copy of code in huge pages or in a memfd is listed as a file, in the midst of the real one. */
static bool is_copy_of_code(const struct core *core, const struct core_mapping *mapping)
{
    return mapping < vector_last(&core->mappings) && ends_with(mapping->path, MAPS_DELETED) &&
           mapping[1].offset && mapping[1].start == mapping->end &&
           strcmp(mapping->path, mapping[1].path) != 0;
}

/* The code between the mapping before `mapping` and that, if it is the module's. */
static void map_moved_code(const struct core *core, struct address_space *space,
                           struct module *module, const struct core_mapping *mapping)
{
    uint64_t from = mapping == core->mappings.data ? 0 : mapping[-1].end;
    if (from && is_copy_of_code(core, mapping - 1))
        from = mapping[-1].start;
    struct map_line after = {mapping->start, .offset = mapping->offset,
                             .executable = holds_code(core, mapping)};
    if (mapping->offset)
        address_space_map_moved(space, module, from, mapping->start, &after);
}

static void map_files(struct dump *dump, struct address_space *space)
{
    struct module *module = NULL;
    const char *path = "";
    vector_for_each(mapping, &dump->core->mappings) {
        if (is_copy_of_code(dump->core, mapping))
            continue;
        if (strcmp(mapping->path, path) != 0)
            module = open_module(dump, mapping);
        path = mapping->path;
        mapping->file = module ? &module->file : NULL;
        if (module)
            map_moved_code(dump->core, space, module, mapping);
        if (module && holds_code(dump->core, mapping))
            address_space_map(space, module, mapping->start, mapping->end, mapping->offset);
    }
}

/* Maps a file's segments where the loader did. Returns NULL if the file cannot be had. */
static struct module *map_linked(struct dump *dump, struct address_space *space, uint64_t name,
                                 struct wanted *wanted)
{
    auto_free char *path = link_map_read_path(space->memory, name);
    wanted->path = path;
    struct module *module = path ? open_wanted(dump, wanted) : NULL;
    wanted->path = NULL;
    if (!module)
        return NULL;
    uint64_t bias = bias_of(dump->core, wanted, &module->file);
    vector_for_each(segment, &module->file.segments) {
        uint64_t slack = MIN(segment->p_vaddr % HEAD_SIZE, segment->p_offset);
        uint64_t start = segment->p_vaddr + bias;
        struct core_mapping mapping = {start - slack, start + segment->p_filesz,
                                       segment->p_offset - slack, module->path, &module->file};
        if (segment->p_type != PT_LOAD || mapping.start >= mapping.end)
            continue;
        vector_push(&dump->core->mappings, mapping);
        if (segment->p_flags & PF_X)
            address_space_map(space, module, mapping.start, mapping.end, mapping.offset);
    }
    return module;
}

static void map_by_link_map(struct dump *dump, struct address_space *space)
{
    const struct core *core = dump->core;
    struct wanted program = {.is_program = true};
    const struct module *module = map_linked(dump, space, core->program_name, &program);
    if (!module)
        return;
    auto_vector link_entries libraries = {0};
    link_map_read(space->memory, &module->file, bias_of(core, &program, &module->file), &libraries);
    const struct core_segment *vdso = core->vdso ? core_segment_at(core, core->vdso) : NULL;
    vector_for_each(library, &libraries) {
        if (!vdso || core_segment_at(core, library->dynamic) != vdso)
            map_linked(dump, space, library->name, &(struct wanted){.link = library});
    }
}

static struct module *copy_vdso(struct dump *dump, const struct core_segment *segment)
{
    struct module *module = module_table_add(&dump->registry.modules, "[vdso]");
    size_t size = MIN(segment->size, VDSO_SIZE_LIMIT);
    auto_free void *image = xmalloc(size);
    size = core_read(dump->core, segment->start, image, size);
    error_destroy(elf_file_open_image(image, size, module->path, &module->file));
    return module;
}

/* Without a vDSO, as under qemu-user, handlers return through a page of their own. */
static bool is_signal_page(const struct core *core, const struct core_segment *segment)
{
    uint8_t bytes[2 * sizeof(uint64_t)]; /* that of a plain handler may come first */
    struct cursor code = cursor_make(bytes, core_read(core, segment->start, bytes, sizeof bytes));
    for (; code.left; cursor_take(&code, sizeof(uint64_t))) {
        for (const struct signal_return *each = core->arch->signal_returns; each->code.size;
             each++) {
            if (architecture_matches(core->arch, code, &each->code))
                return true;
        }
    }
    return false;
}

static void map_other_code(struct dump *dump, struct address_space *space)
{
    struct module_table *modules = &dump->registry.modules;
    struct module *jit = module_table_add(modules, "[jit]");
    jit->is_anonymous = true;
    cleanup(map_deinit) struct map files = {0};
    vector_for_each(mapping, &dump->core->mappings)
        map_put(&files, mapping->start, true);
    vector_for_each(segment, &dump->core->segments) {
        /* Code that a core leaves out is a file's, though that was not found. */
        if (!segment->executable || !segment->stored || map_get(&files, segment->start) ||
            address_space_find(space, segment->start))
            continue;
        struct module *module = segment->start == dump->core->vdso ? copy_vdso(dump, segment)
                                : is_signal_page(dump->core, segment)
                                    ? module_table_add(modules, "[sigpage]")
                                    : jit;
        address_space_map(space, module, segment->start, segment->start + segment->size, 0);
    }
}

void dump_map_core(struct dump *dump, struct address_space *space)
{
    if (dump->core->mappings.size)
        map_files(dump, space);
    else
        map_by_link_map(dump, space);
    map_other_code(dump, space);
}
