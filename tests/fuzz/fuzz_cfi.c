/*
 * Unwind rules. After a byte that says which, the input is either the call frame instructions of a
 * function or a whole ELF file, as the recorder meets it in a mapping.
 */
#include "architecture/tables.h"
#include "fuzz.h"
#include "symbols/unwind_tables.h"
#include "tiny_elf.h"
#include "unwind/location.h"

enum {
    STACK_START = 0x8000,
    STACK_WORDS = 32,
};

static void apply(const struct rule *rule, uint64_t known)
{
    uint64_t words[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        words[i] = STACK_START + 8 * (i * 7 % STACK_WORDS);
    struct snapshot snapshot = {.stacks = {{STACK_START, sizeof words, (uint8_t *)words}}};
    struct registers before = {.known = known};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        before.value[i] = words[i % STACK_WORDS];

    struct registers after = before;
    if (rule_apply(rule, &snapshot, &after) == RULE_APPLIED)
        assert((after.known & REGISTER_BIT(REGISTER_PC)) &&
               (after.known & REGISTER_BIT(REGISTER_SP)));
    else
        assert(memcmp(&before, &after, sizeof after) == 0);
}

/* As the audit and the cores of other architectures read them. */
static void read_rows(const struct elf_file *file)
{
    const struct architecture *arch = architecture_of(&file->header);
    if (!arch)
        return;
    cleanup(frame_tables_deinit) struct frame_tables tables;
    frame_tables_init(&tables, arch, file);
    Dwarf_CFI *checked = unwind_tables_open_any(file);
    assert(!tables.eh_frame == !checked);
    dwarf_cfi_end(checked);
    for (uint64_t address = TINY_CODE_START; address < TINY_CODE_END; address += 7)
        frame_tables_row(&tables, address, &(struct frame_row){0});
}

static void run(struct cursor input)
{
    cleanup(buffer_deinit) struct buffer image = {0};
    if (cursor_u8(&input) % 2)
        buffer_put(&image, input.position, input.left);
    else
        tiny_elf_build(&image, &(struct str){(const char *)input.position, input.left});

    cleanup(module_table_deinit) struct module_table modules = {0};
    struct module *module = module_table_add(&modules, "tiny.so");
    struct error *error = elf_file_open_image(image.data, image.size, "tiny.so", &module->file);
    if (error) {
        error_destroy(error);
        return;
    }
    read_rows(&module->file);
    struct capture_writer *writer = capture_writer_create(STDOUT_FILENO, "nowhere");
    for (uint64_t address = TINY_CODE_START; address < TINY_CODE_END; address += 7) {
        struct location *location = location_get(module, address);
        location_frame(location, writer, false);
        if (location->rule.kind == RULE_SIMPLE || location->rule.kind == RULE_GENERAL) {
            apply(&location->rule, REGISTERS_ALL);
            apply(&location->rule, REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC));
        }
    }
    capture_writer_destroy(writer);
}

static void seed(unsigned number, struct buffer *input)
{
    cleanup(buffer_deinit) struct buffer image = {0};
    bool is_file = number >= TINY_NO_TABLES;
    if (is_file)
        tiny_elf_build(&image, NULL);
    if (number > TINY_NO_TABLES) { /* as a file that is read from memory */
        Elf64_Ehdr *header = (Elf64_Ehdr *)image.data;
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    }
    struct str contents = is_file ? buffer_str(&image) : tiny_instructions(number);
    buffer_put_u8(input, is_file);
    buffer_put(input, contents.data, contents.size);
}

const struct fuzz_target cfi_target = {"cfi", run, seed, TINY_NO_TABLES + 2, 2000};
