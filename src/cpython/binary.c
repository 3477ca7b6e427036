#include "cpython/binary.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "cpython/layout.h"

/* The parts of PY_VERSION_HEX. */
struct version {
    unsigned major, minor, micro, level, serial;
    bool has_micro, free_threaded;
};

enum {
    LEVEL_CANDIDATE = 0xc,
    LEVEL_FINAL = 0xf,
    RODATA_LIMIT = 64 << 20,
};

/* The symbols that matter, all found in one pass. */
enum landmark {
    EVAL,
    RUNTIME,
    VERSION,
    EVAL_CODE,
    SINCE_3_10,
    SINCE_3_9,
    SINCE_3_8,
    ONLY_2,
    LANDMARK_COUNT,
};

static const char *const landmark_names[LANDMARK_COUNT] = {
    [EVAL] = "_PyEval_EvalFrameDefault",
    [RUNTIME] = "_PyRuntime",
    [VERSION] = "Py_Version",
    [EVAL_CODE] = "PyEval_EvalCode",
    [SINCE_3_10] = "PyIter_Send",
    [SINCE_3_9] = "PyCMethod_New",
    [SINCE_3_8] = "PyStatus_Exception",
    [ONLY_2] = "PyString_FromString",
};

static void find_landmarks(const struct elf_file *file, uint32_t table, GElf_Sym found[])
{
    struct elf_symbols symbols;
    GElf_Sym symbol;
    elf_symbols_init(&symbols, file, table);
    for (const char *name; (name = elf_symbols_next(&symbols, &symbol));) {
        if (!starts_with(name + (*name == '_'), "Py"))
            continue;
        for (int i = 0; i < LANDMARK_COUNT; i++) {
            if (strcmp(name, landmark_names[i]) == 0)
                found[i] = symbol;
        }
    }
}

static struct version version_from_hex(uint64_t hex)
{
    return (struct version){(hex >> 24) & 0xff, (hex >> 16) & 0xff, (hex >> 8) & 0xff,
                            (hex >> 4) & 0xf,   hex & 0xf,          .has_micro = true};
}

/* Looks for a string that ends in MAJOR.MINOR.MICRO: the linker may have merged it into a path. */
static bool search_version_text(const struct elf_file *file, struct version *version)
{
    GElf_Shdr header;
    if (!elf_file_section(file, ".rodata", &header) || header.sh_size > RODATA_LIMIT)
        return false;
    auto_free char *text = xcalloc(header.sh_size + 1, 1);
    auto_free char *prefix = xasprintf("%u.%u.", version->major, version->minor);
    if (!elf_file_read(file, header.sh_addr, text, header.sh_size))
        return false;
    const char *limit = text + header.sh_size;
    for (char *at = text; (at = memmem(at, (size_t)(limit - at), prefix, strlen(prefix))); at++) {
        char *end, *digits = at + strlen(prefix);
        unsigned long micro = strtoul(digits, &end, 10);
        if (isdigit((unsigned char)*digits) && micro < 100 && !end[*end == '+']) {
            version->micro = (unsigned)micro;
            version->has_micro = true;
            if (at == text || !at[-1])
                break;
        }
    }
    return version->has_micro;
}

/* Before 3.11 no variable holds the version, and file names lie; the exported API does not. */
static struct version old_version(const struct elf_file *file, const GElf_Sym found[])
{
    struct version version = {.major = 3, .level = LEVEL_FINAL};
    unsigned oldest = 0, newest = 5;
    if (found[ONLY_2].st_value)
        version.major = 2, oldest = newest = 7;
    else if (!found[EVAL_CODE].st_value) /* nothing but a .PyRuntime section */
        oldest = 10, newest = 12;
    else if (found[SINCE_3_10].st_value)
        oldest = newest = 10;
    else if (found[SINCE_3_9].st_value)
        oldest = newest = 9;
    else if (found[SINCE_3_8].st_value)
        oldest = newest = 8;
    else if (found[EVAL].st_value)
        oldest = newest = found[RUNTIME].st_value ? 7 : 6;

    for (version.minor = newest; !search_version_text(file, &version); version.minor--) {
        if (version.minor == oldest) {
            version.minor = oldest == newest ? oldest : 0;
            break;
        }
    }
    return version;
}

static void format_version(const struct version *version, char *text, size_t size)
{
    cleanup(buffer_deinit) struct buffer out = {0};
    buffer_printf(&out, "%u.%u", version->major, version->minor);
    if (version->has_micro)
        buffer_printf(&out, ".%u", version->micro);
    if (version->level >= 0xa && version->level <= LEVEL_CANDIDATE)
        buffer_printf(&out, "%s%u", (const char *[]){"a", "b", "rc"}[version->level - 0xa],
                      version->serial);
    snprintf(text, size, "%s%s", buffer_str(&out).data, version->free_threaded ? "t" : "");
}

static struct error *choose_layout(const struct architecture *arch, const struct version *version,
                                   const uint8_t *debug_offsets, struct python_binary *binary)
{
    TRY(python_layout_for(arch, version->major == 3 ? version->minor : 0, version->free_threaded,
                          debug_offsets, &binary->layout, &binary->objects));
    /* Structures and even _Py_DebugOffsets have changed as late as the second candidate. */
    if (version->micro == 0 && version->level != LEVEL_FINAL &&
        !(version->level == LEVEL_CANDIDATE && version->serial >= 2))
        return error_new("pre-releases have layouts of their own");
    if (!binary->runtime)
        return error_new("it has no _PyRuntime symbol");
    return NULL;
}

void python_binary_inspect(const struct elf_file *file, struct python_binary *binary)
{
    *binary = (struct python_binary){0};
    GElf_Sym found[LANDMARK_COUNT] = {0};
    GElf_Shdr section;
    bool has_section = elf_file_section(file, ".PyRuntime", &section);
    find_landmarks(file, SHT_DYNSYM, found);
    /* A program that embeds CPython need not export it. */
    if (!found[EVAL].st_value &&
        (has_section || file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP)))
        find_landmarks(file, SHT_SYMTAB, found);

    binary->runtime = found[RUNTIME].st_value ? found[RUNTIME].st_value
                      : has_section           ? section.sh_addr
                                              : 0;
    binary->eval = found[EVAL].st_value;
    binary->eval_size = found[EVAL].st_size;
    binary->is_interpreter = found[EVAL_CODE].st_value || has_section;
    if (!binary->is_interpreter)
        return;

    const struct architecture *arch = architecture_of(&file->header);
    if (!arch) {
        snprintf(binary->version, sizeof binary->version, "3");
        binary->why_unreadable = xstrdup("it is built for an unknown architecture");
        return;
    }
    binary->eval &= arch->code_mask;
    uint8_t word[sizeof(uint64_t)] = {0};
    uint8_t offsets[DEBUG_OFFSETS_SIZE];
    bool publishes = binary->runtime &&
                     elf_file_read(file, binary->runtime, offsets, sizeof offsets) &&
                     memcmp(offsets, "xdebugpy", 8) == 0;
    struct cursor head = cursor_make(offsets + 8, publishes ? 16 : 0);
    uint64_t published_hex = architecture_take(arch, &head, 8);
    if (found[VERSION].st_value)
        elf_file_read(file, found[VERSION].st_value, word, arch->word_size);
    uint64_t hex = architecture_word(arch, &(struct cursor){word, sizeof word, false});
    hex = MAX(hex, published_hex);
    struct version version = hex ? version_from_hex(hex) : old_version(file, found);
    version.free_threaded = cursor_le(&head, 8);
    format_version(&version, binary->version, sizeof binary->version);

    struct error *error = choose_layout(arch, &version, publishes ? offsets : NULL, binary);
    if (error)
        binary->why_unreadable = xstrdup(error->message);
    error_destroy(error);
}

void python_binary_deinit(struct python_binary *binary)
{
    free(binary->why_unreadable);
}

static void destroy_cached(void *binary)
{
    python_binary_deinit(binary);
    free(binary);
}

const struct python_binary *python_binary_of(struct module *module)
{
    if (!module->python.data) {
        module->python =
            (struct module_cache){xcalloc(1, sizeof(struct python_binary)), destroy_cached};
        if (module->file.elf)
            python_binary_inspect(&module->file, module->python.data);
    }
    return module->python.data;
}
