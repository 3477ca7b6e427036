#include <archive.h>
#include <archive_entry.h>
#include <fts.h>
#include <locale.h>
#include <sys/stat.h>

#include "audit/audit.h"
#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"
#include "record/diagnosis.h"

#define MEMBER_SIZE_LIMIT (UINT64_C(4) << 30)

/* What was named must be something to audit. What was only found is passed over if it is not. */
enum origin {
    NAMED,
    FOUND,
};

static struct error *unreadable_elf(struct error *error)
{
    return error_cure(error, "build or copy it anew, or leave it out with --exclude");
}

static struct error *audit_elf(struct audit *audit, const struct elf_file *file, const char *path,
                               enum origin origin)
{
    bool is_linked = file->header.e_type == ET_EXEC || file->header.e_type == ET_DYN;
    if (!is_linked && origin == FOUND)
        return NULL;
    if (!is_linked)
        return error_cure(error_new("%s is not a program or a library", path), "link it first");
    const struct architecture *arch;
    struct error *error = architecture_require(&file->header, path, &arch);
    if (error && origin == FOUND) {
        log_warning("%s, and is left out", error->message);
        error_destroy(error);
        audit->left_out++;
        return NULL;
    }
    TRY(error);
    error = elf_file_check(file, path);
    if (error)
        return unreadable_elf(error);
    if (!functions_code_size(file) && origin == FOUND)
        return NULL;
    if (!functions_code_size(file))
        return error_cure(error_new("%s holds no code", path), "name a binary, not its debug file");

    cleanup(frame_tables_deinit) struct frame_tables tables;
    frame_tables_init(&tables, arch, file);
    audit_add_module(audit, &tables, path);
    return NULL;
}

static struct error *damaged_wheel(const char *path, const char *why)
{
    return error_cure(error_new("%s is damaged: %s", path, why), "download or build it anew");
}

/* Reads on until it has more than `size` bytes of the member, or all. */
static struct error *unpack(struct archive *zip, const char *wheel, uint64_t size,
                            struct buffer *contents)
{
    char piece[16 << 10];
    for (la_ssize_t count = 1; count && contents->size <= size;) {
        if ((count = archive_read_data(zip, piece, sizeof piece)) < 0)
            return damaged_wheel(wheel, "a file does not match its checksum");
        buffer_put(contents, piece, (size_t)count);
    }
    return NULL;
}

/* A member's name is only shown, and is never used as a path. */
static struct error *audit_member(struct audit *audit, struct archive *zip,
                                  struct archive_entry *member, const char *wheel)
{
    const char *name = archive_entry_pathname(member);
    auto_free char *path = xasprintf("%s/%s", wheel, name ? name : "?");
    uint64_t size = (uint64_t)archive_entry_size(member);
    if (size < SELFMAG || !audit_wants(audit, path))
        return NULL;
    const char *format = archive_format_name(zip); /* as in "ZIP 2.0 (deflation)" */
    if (!ends_with(format, "(deflation)") && !ends_with(format, "(uncompressed)")) {
        return error_cure(error_new("%s is compressed by %s, and not by deflate", wheel,
                                    ends_with(format, "(bzip)") ? "method 12" : "another method"),
                          "unpack it, and name the directory");
    }
    cleanup(buffer_deinit) struct buffer contents = {0};
    TRY(unpack(zip, wheel, SELFMAG, &contents));
    if (!starts_with(buffer_str(&contents).data, ELFMAG)) {
        if (ends_with(path, ".so") || ends_with(path, ".pyd")) {
            log_warning("%s is not an ELF file, and is left out", path);
            audit->left_out++;
        }
        return NULL;
    }
    if (size > MEMBER_SIZE_LIMIT)
        return error_cure(error_new("%s is too large to unpack in memory", path),
                          "unpack the wheel, and name the directory");
    TRY(unpack(zip, wheel, size, &contents));
    cleanup(elf_file_deinit) struct elf_file file;
    struct error *error = elf_file_open_image(contents.data, contents.size, path, &file);
    buffer_deinit(&contents);
    return error ? unreadable_elf(error) : audit_elf(audit, &file, path, FOUND);
}

static struct error *audit_wheel(struct audit *audit, int fd, const char *path)
{
    /* libarchive gives names in the locale's encoding. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    struct archive *zip = archive_read_new();
    archive_read_support_format_zip_seekable(zip);
    struct error *error = NULL;
    if (archive_read_open_fd(zip, fd, 64 << 10) != ARCHIVE_OK)
        error = damaged_wheel(path, "its list of files is missing");
    struct archive_entry *member;
    for (int status; !error && (status = archive_read_next_header(zip, &member)) != ARCHIVE_EOF;) {
        error = status < ARCHIVE_WARN ? damaged_wheel(path, "its list of files makes no sense")
                                      : audit_member(audit, zip, member, path);
    }
    archive_read_free(zip);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return error;
}

static bool is_core(const GElf_Ehdr *header)
{
    bool is_swapped = header->e_ident[EI_DATA] == ELFDATA2MSB;
    return (is_swapped ? __builtin_bswap16(header->e_type) : header->e_type) == ET_CORE;
}

static struct error *audit_file(struct audit *audit, const char *path, enum origin origin)
{
    if (!audit_wants(audit, path))
        return NULL;
    auto_close int fd = file_open_regular(path);
    if (fd < 0 && origin == FOUND && (errno == EINVAL || errno == ENOENT || errno == ELOOP))
        return NULL; /* a link to no file */
    if (fd < 0 && errno != EINVAL) {
        return error_cure(error_errno(errno, "cannot open %s", path),
                          origin == FOUND ? "leave it out with --exclude"
                                          : "name a binary, a wheel, a directory or a core");
    }
    if (fd >= 0 && !audit_is_new_file(audit, fd))
        return NULL;
    GElf_Ehdr header = {0};
    file_read_at(fd, 0, &header, offsetof(GElf_Ehdr, e_version));
    if (ends_with(path, ".whl") || (origin == NAMED && memcmp(header.e_ident, "PK", 2) == 0))
        return audit_wheel(audit, fd, path);
    bool is_elf = memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    if (origin == FOUND && (!is_elf || is_core(&header)))
        return NULL;
    if (!is_elf)
        return error_cure(error_new("%s is not an ELF file or a wheel", path),
                          "name a binary itself, not a script or a shim, or a directory or a core");
    if (is_core(&header))
        return audit_core(audit, path);
    cleanup(elf_file_deinit) struct elf_file file;
    struct error *error = elf_file_open(take_fd(&fd), path, &file);
    return error ? unreadable_elf(error) : audit_elf(audit, &file, path, origin);
}

/* A file comes before the links to it, so that it is listed under its own name. */
static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    int order = COMPARE((*a)->fts_info == FTS_SL, (*b)->fts_info == FTS_SL);
    return order ? order : strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links to files are followed, as that is how a virtual environment has its interpreter. */
static struct error *audit_directory(struct audit *audit, const char *path)
{
    auto_free char *root = xstrdup(path);
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_entries);
    if (!tree)
        return error_cure(error_errno(errno, "cannot read %s", path), "check its permissions");
    struct error *error = NULL;
    for (FTSENT *entry; !error && (entry = fts_read(tree));) {
        if (entry->fts_level > 0 && !audit_wants(audit, entry->fts_path)) {
            fts_set(tree, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) {
            error = audit_file(audit, entry->fts_path, FOUND);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                   entry->fts_info == FTS_NS) {
            error = error_cure(error_errno(entry->fts_errno, "cannot read %s", entry->fts_path),
                               "leave it out with --exclude");
        }
    }
    fts_close(tree);
    return error;
}

struct error *audit_path(struct audit *audit, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return audit_directory(audit, path);

    /* That looks in PATH, and for the libpython that holds all the code of some interpreters. */
    cleanup(diagnosis_deinit) struct diagnosis diagnosis;
    error_destroy(diagnose_file(path, &diagnosis));
    TRY(audit_file(audit, diagnosis.path, NAMED));
    if (diagnosis.modules.modules.size < 2)
        return NULL;
    const struct module *program = diagnosis.modules.modules.data[0];
    const struct module *library = diagnosis.modules.modules.data[1];
    return elf_file_segment(&program->file, PT_INTERP) &&
                   program->file.header.e_machine == library->file.header.e_machine
               ? audit_file(audit, library->path, FOUND)
               : NULL;
}
