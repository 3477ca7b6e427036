/* Core files, from their notes to the stacks of their threads. */
#include <signal.h>
#include <sys/procfs.h>

#include "dump/dump.h"
#include "fuzz.h"
#include "target/core.h"
#include "tiny_elf.h"

enum {
    VDSO_START = 0x10000,
    FILE_START = 0x20000,
    STACK_START = 0x30000,
    PID = 1 << 30, /* no process has it */
    REGISTER_ROOM = 48,
};

static void run(struct cursor input)
{
    cleanup(memory_file_deinit) struct memory_file file =
        memory_file_make(input.position, input.left);
    struct dump_options options = {.value_width = 16};
    cleanup(dump_deinit) struct dump dump;
    struct error *error = dump_init(&dump, &options);
    assert(!error);
    error = dump_core(&dump, file.path);
    assert(!error || error->cure);
    error_destroy(error);
    for (size_t i = 0; i < MIN(dump.core->segments.size, 8); i++) {
        const struct core_segment *segment = &dump.core->segments.data[i];
        uint8_t bytes[64];
        size_t count =
            core_read(dump.core, segment->start + segment->stored - 8, bytes, sizeof bytes);
        assert(count <= sizeof bytes);
    }
}

static const struct {
    uint16_t machine;
    size_t word;
} architectures[] = {
    {EM_X86_64, 8}, {EM_AARCH64, 8}, {EM_PPC64, 8}, {EM_RISCV, 8}, {EM_ARM, 4},
};

static void put_words(struct buffer *out, size_t word, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_put_le(out, values[i], word);
}

#define PUT_WORDS(out, word, ...)                                                                  \
    put_words(out, word, (uint64_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint64_t[]){__VA_ARGS__})))

/* Pads `body` with zeros, and empties it. */
static void put_note(struct buffer *notes, uint32_t type, struct buffer *body, size_t least_size)
{
    while (body->size < least_size || body->size % 4)
        buffer_put_u8(body, 0);
    PUT_WORDS(notes, 4, sizeof "CORE", body->size, type);
    buffer_put(notes, "CORE\0\0\0", 8);
    buffer_put(notes, body->data, body->size);
    body->size = 0;
}

static void put_notes(struct buffer *notes, size_t word, bool lists_files)
{
    cleanup(buffer_deinit) struct buffer body = {0};
    /* Each architecture has SP and PC elsewhere, so three threads try three patterns. */
    for (uint32_t thread = 0; thread < 3; thread++) {
        PUT_WORDS(&body, 4, 0, 0, 0, SIGABRT);
        PUT_WORDS(&body, word, 0, 0);
        PUT_WORDS(&body, 4, PID + thread, 0, 0, 0);
        PUT_WORDS(&body, word, 0, 0, 0, 0, 0, 0, 0, 0);
        for (uint32_t i = 0; i < REGISTER_ROOM; i++) {
            bool is_stack = thread < 2 ? i % 2 == thread : i % 4 == 1;
            PUT_WORDS(&body, word, is_stack ? STACK_START : VDSO_START + tiny_address(TINY_PLAIN));
        }
        put_note(notes, NT_PRSTATUS, &body, 0);
    }
    PUT_WORDS(&body, word, 0, 0, 0);
    PUT_WORDS(&body, 4, PID, 0, 0, 0, 0, 0, 0, 0);
    buffer_printf(&body, "python app.py ");
    put_note(notes, NT_PRPSINFO, &body, sizeof(struct elf_prpsinfo));
    PUT_WORDS(&body, word, AT_SYSINFO_EHDR, VDSO_START, AT_RANDOM, STACK_START + 64, AT_PHDR,
              VDSO_START + sizeof(Elf64_Ehdr), AT_PHNUM, 2, AT_EXECFN, STACK_START);
    put_note(notes, NT_AUXV, &body, 0);
    PUT_WORDS(&body, word, 1, 4096, FILE_START, FILE_START + 4096, 0);
    buffer_printf(&body, "/none/a.so (deleted)");
    if (lists_files)
        put_note(notes, NT_FILE, &body, body.size + 1);
}

static void put_segment(struct buffer *out, size_t word, Elf64_Phdr segment)
{
    buffer_put_le(out, segment.p_type, 4);
    if (word == 8)
        buffer_put_le(out, segment.p_flags, 4);
    PUT_WORDS(out, word, segment.p_offset, segment.p_vaddr, 0, segment.p_filesz, 4096);
    if (word == 4)
        buffer_put_le(out, segment.p_flags, 4);
    buffer_put_le(out, 4, word);
}

static void seed(unsigned number, struct buffer *input)
{
    size_t word = architectures[number / 2].word;
    cleanup(buffer_deinit) struct buffer notes = {0};
    cleanup(buffer_deinit) struct buffer vdso = {0};
    put_notes(&notes, word, number % 2);
    tiny_elf_build(&vdso, NULL);
    const uint64_t stack[8] = {[3] = VDSO_START + tiny_address(TINY_EXPRESSION),
                               [7] = VDSO_START + tiny_address(TINY_ROOT)};

    size_t header_size = word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    size_t segment_size = word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    buffer_put(input, vdso.data, EI_NIDENT);
    input->data[EI_CLASS] = word == 8 ? ELFCLASS64 : ELFCLASS32;
    PUT_WORDS(input, 2, ET_CORE, architectures[number / 2].machine, EV_CURRENT, 0);
    PUT_WORDS(input, word, 0, header_size, 0);
    PUT_WORDS(input, 2, 0, 0, header_size, segment_size, 3, 0, 0, 0);

    size_t notes_at = header_size + 3 * segment_size, stack_at = notes_at + notes.size;
    const Elf64_Phdr segments[] = {
        {PT_NOTE, 0, notes_at, .p_filesz = notes.size},
        {PT_LOAD, PF_R | PF_W, stack_at, STACK_START, .p_filesz = sizeof stack},
        {PT_LOAD, PF_R | PF_X, stack_at + sizeof stack, VDSO_START, .p_filesz = vdso.size},
    };
    for (size_t i = 0; i < ARRAY_SIZE(segments); i++)
        put_segment(input, word, segments[i]);
    buffer_put(input, notes.data, notes.size);
    buffer_put(input, stack, sizeof stack);
    buffer_put(input, vdso.data, vdso.size);
}

const struct fuzz_target core_target = {"core", run, seed, 2 * ARRAY_SIZE(architectures), 1500};
