#include "symbols/search/debug_search.h"

#include <lzma.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/log.h"
#include "symbols/search/content_id.h"
#include "symbols/search/debuginfod.h"

enum {
    MINI_DEBUG_SIZE_LIMIT = 256 << 20,
    PIECE_SIZE = 64 << 10,
};

static const struct root own_root = {0};

/* One search in progress. */
struct hunt {
    struct module_identity module;
    bool has_checksum; /* from .gnu_debuglink */
    uint32_t checksum;
    bool wants_dwarf;         /* so a file without it only serves until a better one turns up */
    VECTOR(struct stat) seen; /* several paths often lead to one file */
    struct found_file *found;
    bool done;
};

static void hunt_deinit(struct hunt *hunt)
{
    vector_deinit(&hunt->seen);
}

void debug_search_init(struct debug_search *search, const directory_list *directories)
{
    *search = (struct debug_search){.user_count = directories->size};
    vector_for_each(directory, directories)
        vector_push(&search->directories, xstrdup(*directory));
    const char *setting = getenv("PYWEFT_DEBUG_PATH");
    auto_free char *list = xstrdup(setting ? setting : "/usr/lib/debug");
    for (char *rest = list, *directory; (directory = strsep(&rest, ":"));) {
        if (*directory)
            vector_push(&search->directories, xstrdup(directory));
    }
}

void debug_search_deinit(struct debug_search *search)
{
    vector_for_each(directory, &search->directories)
        free(*directory);
    vector_deinit(&search->directories);
}

void found_file_deinit(struct found_file *file)
{
    elf_file_deinit(&file->elf);
    free(file->path);
    file->path = NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section_bytes(file, ".debug_info").size ||
           elf_file_section_bytes(file, ".zdebug_info").size;
}

static bool has_symtab(const struct elf_file *file)
{
    struct elf_symbols symbols;
    return elf_symbols_init(&symbols, file, SHT_SYMTAB);
}

static bool checksum_matches(const struct elf_file *file, uint32_t expected)
{
    auto_free uint8_t *block = xmalloc(PIECE_SIZE);
    uint32_t checksum = 0;
    for (uint64_t done = 0; done < file->size; done += PIECE_SIZE) {
        size_t count = MIN(PIECE_SIZE, file->size - done);
        if (!file_read_at(file->fd, done, block, count))
            return false;
        checksum = lzma_crc32(block, count, checksum);
    }
    return checksum == expected;
}

static bool belongs(const struct hunt *hunt, const struct elf_file *file)
{
    if (*hunt->module.build_id)
        return file->build_id && strcmp(file->build_id, hunt->module.build_id) == 0;
    auto_free char *content_id = content_id_compute(file);
    return (content_id && content_id_matches(content_id, hunt->module.content_id)) ||
           (hunt->has_checksum && checksum_matches(file, hunt->checksum));
}

static bool first_sight(struct hunt *hunt, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    vector_for_each(seen, &hunt->seen) {
        if (is_same_file(seen, &status))
            return false;
    }
    vector_push(&hunt->seen, status);
    return true;
}

static struct error *open_candidate(const struct hunt *hunt, int fd, const char *path,
                                    struct elf_file *file)
{
    TRY(elf_file_map(fd, path, file));
    TRY(elf_file_check(file, path));
    if (!belongs(hunt, file))
        return error_new("%s is not from the build that was recorded", path);
    return NULL;
}

/* Takes over `fd`. */
static void consider(struct hunt *hunt, int fd, struct root root, const char *path)
{
    cleanup(elf_file_deinit) struct elf_file file = {0};
    struct error *error = open_candidate(hunt, fd, path, &file);
    if (error) {
        log_warning("%s; it is not used", error->message);
        error_destroy(error);
        return;
    }
    hunt->done = !hunt->wants_dwarf || elf_file_has_dwarf(&file);
    if (hunt->done || (!hunt->found->path && has_symtab(&file))) {
        found_file_deinit(hunt->found);
        *hunt->found = (struct found_file){xstrdup(path), file, root};
        file = (struct elf_file){0};
    }
}

static void printf_like(3) try_path(struct hunt *hunt, struct root root, const char *format, ...)
{
    if (hunt->done)
        return;
    auto_free char *path = format_arguments(format);
    auto_close int fd = root_open_regular(root, path);
    if (fd >= 0 && first_sight(hunt, fd))
        consider(hunt, take_fd(&fd), root, path);
}

/* The module's system has the same directories as this one, in its own root. */
static struct root root_of_directory(const struct hunt *hunt, const struct debug_search *search,
                                     size_t index)
{
    return index < search->user_count ? own_root : hunt->module.root;
}

static bool has_build_id(const struct hunt *hunt)
{
    /* It goes into paths and URLs, and a capture may hold anything. */
    const char *id = hunt->module.build_id;
    return strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")];
}

static void try_build_id(struct hunt *hunt, const struct debug_search *search, const char *suffix)
{
    const char *id = hunt->module.build_id;
    if (!has_build_id(hunt))
        return;
    auto_free char *name = xasprintf(".build-id/%.2s/%s%s", id, id + 2, suffix);
    for (size_t i = 0; i < search->directories.size; i++) {
        struct root root = root_of_directory(hunt, search, i);
        try_path(hunt, own_root, "%s/%s", search->directories.data[i], name);
        if (root.is_foreign)
            try_path(hunt, root, "%s/%s", search->directories.data[i], name);
    }
}

static void try_debuginfod(struct hunt *hunt, enum debuginfod_kind kind)
{
    if (hunt->done || !has_build_id(hunt))
        return;
    auto_free char *path = debuginfod_fetch(kind, hunt->module.build_id);
    if (path)
        try_path(hunt, own_root, "%s", path);
}

/* In the first `count` directories, either directly or below the directory of `beside`. */
static void try_name(struct hunt *hunt, const struct debug_search *search, size_t count,
                     const char *beside, const char *name)
{
    int directory_size = (int)(path_base(beside) - beside);
    for (size_t i = 0; i < count; i++) {
        const char *directory = search->directories.data[i];
        struct root root = root_of_directory(hunt, search, i);
        try_path(hunt, root, "%s%.*s%s", directory, directory_size, beside, name);
        try_path(hunt, root, "%s/%s", directory, name);
    }
}

bool debug_is_binary(const struct elf_file *file, const struct module_identity *module)
{
    return belongs(&(struct hunt){.module = *module}, file);
}

bool debug_accept_binary(int fd, const struct module_identity *module, struct found_file *found)
{
    struct hunt hunt = {.module = *module, .found = found};
    consider(&hunt, fd, module->root, module->path);
    return found->path;
}

bool debug_find_binary(const struct debug_search *search, const struct module_identity *module,
                       struct found_file *found)
{
    if (!*module->build_id && !*module->content_id)
        return false;
    cleanup(hunt_deinit) struct hunt hunt = {.module = *module, .found = found};
    try_name(&hunt, search, search->user_count, module->path, path_base(module->path));
    if (module->path[0] == '/')
        try_path(&hunt, module->root, "%s", module->path);
    try_build_id(&hunt, search, "");
    try_debuginfod(&hunt, DEBUGINFOD_EXECUTABLE);
    return found->path;
}

/* The name at the start of a link section, or NULL; `rest` gets what follows it. */
static const char *read_link(const struct elf_file *file, const char *section, struct cursor *rest)
{
    struct str bytes = elf_file_section_bytes(file, section);
    *rest = cursor_make(bytes.data, bytes.size);
    return cursor_string(rest);
}

static void try_debuglink(struct hunt *hunt, const struct debug_search *search,
                          const struct found_file *binary)
{
    struct cursor rest;
    const char *name = read_link(&binary->elf, ".gnu_debuglink", &rest);
    if (!name || rest.left < 4)
        return;
    cursor_take(&rest, rest.left - 4); /* padding */
    hunt->checksum = (uint32_t)cursor_le(&rest, 4);
    if (binary->elf.header.e_ident[EI_DATA] == ELFDATA2MSB)
        hunt->checksum = __builtin_bswap32(hunt->checksum);
    hunt->has_checksum = true;

    name = path_base(name);
    int directory_size = (int)(path_base(binary->path) - binary->path);
    try_name(hunt, search, search->directories.size, hunt->module.path, name);
    try_path(hunt, binary->root, "%.*s%s", directory_size, binary->path, name);
    try_path(hunt, binary->root, "%.*s.debug/%s", directory_size, binary->path, name);
}

bool debug_find_separate(const struct debug_search *search, const struct module_identity *module,
                         const struct found_file *binary, struct found_file *found)
{
    if (!*module->build_id && !*module->content_id)
        return false;
    cleanup(hunt_deinit) struct hunt hunt = {
        .module = *module, .wants_dwarf = true, .found = found};
    if (binary->path)
        first_sight(&hunt, binary->elf.fd);
    try_build_id(&hunt, search, ".debug");
    if (binary->path)
        try_debuglink(&hunt, search, binary);

    const char *name = path_base(module->path);
    auto_free char *debug_name = xasprintf("%s.debug", name);
    try_name(&hunt, search, search->user_count, module->path, debug_name);
    if (binary->path) /* or else the search for the binary has been there */
        try_name(&hunt, search, search->user_count, module->path, name);
    try_debuginfod(&hunt, DEBUGINFOD_DEBUGINFO);
    return found->path;
}

struct error *debug_find_shared(const struct debug_search *search, const struct found_file *debug,
                                struct found_file *found)
{
    struct cursor rest;
    const char *link = read_link(&debug->elf, ".gnu_debugaltlink", &rest);
    if (!link)
        return NULL;
    cleanup(buffer_deinit) struct buffer id = {0};
    for (int i = 0; rest.left && i < 64; i++)
        buffer_printf(&id, "%02x", cursor_u8(&rest));

    cleanup(hunt_deinit) struct hunt hunt = {
        .module = {link, buffer_str(&id).data, "", debug->root}, .found = found};
    try_build_id(&hunt, search, ".debug");
    const char *below = strstr(link, "/.dwz/") ? strstr(link, "/.dwz/") : link;
    bool stays_below = below[0] == '/' && !strstr(below, "/../");
    for (size_t i = 0; stays_below && i < search->directories.size; i++)
        try_path(&hunt, root_of_directory(&hunt, search, i), "%s%s", search->directories.data[i],
                 below);
    try_name(&hunt, search, search->user_count, "", path_base(link));

    /* A relative link starts where the file really is, not at its link under .build-id. */
    auto_free char *real = root_real_path(debug->root, debug->path);
    int directory_size = link[0] != '/' ? (int)(path_base(real) - real) : 0;
    try_path(&hunt, debug->root, "%.*s%s", directory_size, real, link);
    try_debuginfod(&hunt, DEBUGINFOD_DEBUGINFO);
    return found->path ? NULL : error_new("%s needs %s, which is missing", debug->path, link);
}

static bool unpack_xz(struct str packed, struct buffer *contents)
{
    lzma_stream stream = {.next_in = (const uint8_t *)packed.data, .avail_in = packed.size};
    lzma_ret result = lzma_stream_decoder(&stream, MINI_DEBUG_SIZE_LIMIT, 0);
    while (result == LZMA_OK && contents->size < MINI_DEBUG_SIZE_LIMIT) {
        stream.next_out = buffer_extend(contents, PIECE_SIZE);
        stream.avail_out = PIECE_SIZE;
        result = lzma_code(&stream, LZMA_FINISH);
        contents->size -= stream.avail_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

bool debug_unpack_mini(const struct found_file *binary, struct found_file *found)
{
    struct str packed = elf_file_section_bytes(&binary->elf, ".gnu_debugdata");
    if (!packed.size)
        return false;
    cleanup(buffer_deinit) struct buffer image = {0};
    struct error *error = unpack_xz(packed, &image)
                              ? elf_file_open_image(image.data, image.size, "", &found->elf)
                              : error_new("not an xz stream");
    if (error)
        log_warning("the MiniDebugInfo in %s is damaged; it is not used", binary->path);
    else
        found->path = xstrdup(binary->path);
    error_destroy(error);
    return found->path;
}
