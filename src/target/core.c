#include "target/core.h"

#include <fcntl.h>
#include <inttypes.h>

#include "abi/search.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/files/file.h"

enum {
    NOTES_LIMIT = 1 << 30,
    PROCESS_NAME_SIZE = 16,
};

static void read_auxiliary_vector(struct core *core, struct cursor note)
{
    while (note.left) {
        uint64_t type = architecture_word(core->arch, &note);
        uint64_t value = architecture_word(core->arch, &note);
        if (type == AT_SYSINFO_EHDR)
            core->vdso = value;
        else if (type == AT_RANDOM) /* those bytes lie just above the first stack frame */
            core->main_stack_top = value;
        else if (type == AT_ENTRY)
            core->entry = value;
        else if (type == AT_EXECFN)
            core->program_name = value;
    }
}

/* A count and a page size, a start, an end and a page number for each mapping, then their paths. */
static void read_mappings(struct core *core, struct cursor note)
{
    const struct architecture *arch = core->arch;
    uint64_t count = architecture_word(arch, &note), page_size = architecture_word(arch, &note);
    struct cursor ranges = cursor_slice(&note, MIN(count, note.left) * 3 * arch->word_size);
    while (ranges.left && note.left) {
        struct core_mapping mapping = {.start = architecture_word(arch, &ranges)};
        mapping.end = architecture_word(arch, &ranges);
        mapping.offset = architecture_word(arch, &ranges) * page_size;
        mapping.path = cursor_string(&note);
        if (mapping.path && mapping.start < mapping.end)
            vector_push(&core->mappings, mapping);
    }
}

/* struct elf_prstatus: a siginfo, a signal, two masks, four ids, four times and the registers. */
static void read_thread(struct core *core, struct cursor note)
{
    const struct architecture *arch = core->arch;
    size_t word = arch->word_size, id = sizeof(int32_t);
    cursor_take(&note, 3 * id);
    struct core_thread thread = {.signal = (int)architecture_take(arch, &note, 2)};
    cursor_take(&note, 2 + 2 * word);
    thread.tid = (pid_t)architecture_take(arch, &note, id);
    cursor_take(&note, 3 * id + 8 * word);
    thread.registers = cursor_slice(&note, arch->registers.size * word);
    if (!note.failed)
        vector_push(&core->threads, thread);
}

/* struct elf_prpsinfo: a word each of state and flags, the owner, four ids, a name, the command. */
static void read_process(struct core *core, struct cursor note)
{
    const struct architecture *arch = core->arch;
    struct core_process *process = &core->process;
    size_t word = arch->word_size, id = sizeof(int32_t);
    cursor_take(&note, 2 * word);
    process->uid = (uid_t)architecture_take(arch, &note, word / 2);
    process->gid = (gid_t)architecture_take(arch, &note, word / 2);
    process->pid = (pid_t)architecture_take(arch, &note, id);
    process->parent = (pid_t)architecture_take(arch, &note, id);
    cursor_take(&note, 2 * id + PROCESS_NAME_SIZE);
    const uint8_t *command = cursor_take(&note, ELF_PRARGSZ);
    if (command)
        memcpy(process->command, command, ELF_PRARGSZ);
}

static void read_note(struct core *core, uint32_t type, struct cursor note)
{
    if (type == NT_PRSTATUS)
        read_thread(core, note);
    else if (type == NT_PRPSINFO)
        read_process(core, note);
    else if (type == NT_AUXV)
        read_auxiliary_vector(core, note);
    else if (type == NT_FILE)
        read_mappings(core, note);
}

static void read_notes(struct core *core, const GElf_Phdr *segment)
{
    if (segment->p_offset >= core->file.size)
        return;
    uint64_t size = MIN(MIN(segment->p_filesz, core->file.size - segment->p_offset), NOTES_LIMIT);
    Elf_Data *data =
        elf_getdata_rawchunk(core->file.elf, (int64_t)segment->p_offset, size, ELF_T_NHDR);
    GElf_Nhdr header;
    size_t name, body;
    for (size_t next = 0; data && (next = gelf_getnote(data, next, &header, &name, &body));) {
        const char *bytes = data->d_buf;
        if (header.n_namesz == sizeof "CORE" && memcmp(bytes + name, "CORE", sizeof "CORE") == 0)
            read_note(core, header.n_type, cursor_make(bytes + body, header.n_descsz));
    }
}

DEFINE_ORDER(compare_segments, struct core_segment, COMPARE(a->start, b->start))

static void read_segments(struct core *core)
{
    vector_for_each(segment, &core->file.segments) {
        core->whole_size = MAX(core->whole_size, segment->p_offset + segment->p_filesz);
        if (segment->p_type == PT_NOTE)
            read_notes(core, segment);
        if (segment->p_type == PT_LOAD && segment->p_memsz) {
            vector_push(&core->segments,
                        (struct core_segment){segment->p_vaddr, segment->p_memsz, segment->p_offset,
                                              segment->p_filesz, segment->p_flags & PF_X});
        }
    }
    vector_sort(&core->segments, compare_segments);
}

struct error *core_open(const char *path, struct core *core)
{
    *core = (struct core){0};
    int fd = file_open_regular(path);
    if (fd < 0 && errno == EINVAL)
        return error_cure(error_new("%s is not an ordinary file", path), "save the core to one");
    if (fd < 0)
        return error_cure(error_errno(errno, "cannot open %s", path), "name a core file");
    /* Up to the machine, the header is alike in both classes. libelf refuses one that is cut. */
    GElf_Ehdr header = {0};
    file_read_at(fd, 0, &header, offsetof(GElf_Ehdr, e_version));
    if (header.e_ident[EI_DATA] == ELFDATA2MSB) {
        header.e_type = __builtin_bswap16(header.e_type);
        header.e_machine = __builtin_bswap16(header.e_machine);
    }
    error_destroy(elf_file_open(fd, path, &core->file)); /* what is missing is told below */
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_CORE) {
        return error_cure(error_new("%s is not a core file", path),
                          "unpack a compressed one first, as 'coredumpctl dump -o FILE' does");
    }
    TRY(architecture_require(&header, path, &core->arch));
    read_segments(core);
    core->is_native = core->arch == architecture_host() && core->mappings.size;
    if (core->threads.size)
        return NULL;
    if (core->whole_size <= core->file.size && core->segments.size)
        return error_cure(error_new("%s is damaged: it lists no thread", path), "make it anew");
    return error_cure(error_new("%s is cut short at %" PRIu64 " bytes, before its list of threads",
                                path, core->file.size),
                      "make it anew with more room, and with 'ulimit -c unlimited'");
}

void core_deinit(struct core *core)
{
    vector_deinit(&core->threads);
    vector_deinit(&core->mappings);
    vector_deinit(&core->segments);
    elf_file_deinit(&core->file);
}

const struct core_segment *core_segment_at(const struct core *core, uint64_t address)
{
    const struct core_segment *segments = core->segments.data;
    size_t after = partition_point(i, core->segments.size, segments[i].start <= address);
    return after && address - segments[after - 1].start < segments[after - 1].size
               ? &segments[after - 1]
               : NULL;
}

static size_t read_file(const struct elf_file *file, uint64_t offset, void *data, size_t size)
{
    size = offset < file->size ? MIN(size, file->size - offset) : 0;
    return size && file_read_at(file->fd, offset, data, size) ? size : 0;
}

static size_t read_piece(const struct core *core, uint64_t address, void *data, size_t size)
{
    const struct core_segment *segment = core_segment_at(core, address);
    if (segment && address - segment->start < segment->stored) {
        uint64_t within = address - segment->start;
        return read_file(&core->file, segment->offset + within, data,
                         MIN(size, segment->stored - within));
    }
    vector_for_each(mapping, &core->mappings) {
        if (mapping->file && address >= mapping->start && address < mapping->end) {
            return read_file(mapping->file, mapping->offset + (address - mapping->start), data,
                             MIN(size, mapping->end - address));
        }
    }
    return 0;
}

size_t core_read(const struct core *core, uint64_t address, void *data, size_t size)
{
    size_t done = 0;
    for (size_t count = 1; done < size && count; done += count)
        count = read_piece(core, address + done, (uint8_t *)data + done, size - done);
    return done;
}
