#include "target/module.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"
#include "target/memory.h"

enum {
    UNUSED_MODULE_LIMIT = 512, /* kept open in case another process maps them */
    MEMORY_IMAGE_LIMIT = 64 << 20,
};

static void module_destroy(struct module *module)
{
    struct module_cache caches[] = {module->unwind, module->frames, module->python, module->jit};
    for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
        if (caches[i].data)
            caches[i].destroy(caches[i].data);
    }
    elf_file_deinit(&module->file);
    free(module->path);
    free(module);
}

void module_table_drop_roots(struct module_table *table)
{
    vector_for_each(module, &table->modules) {
        if ((*module)->root.is_foreign)
            (*module)->root = ROOT_LOST;
    }
    vector_for_each(root, &table->roots)
        root_deinit(root);
    vector_deinit(&table->roots);
}

void module_table_deinit(struct module_table *table)
{
    module_table_drop_roots(table);
    vector_for_each(module, &table->modules)
        module_destroy(*module);
    vector_deinit(&table->modules);
    jit_table_deinit(&table->jit);
}

static void drop_oldest_unused(struct module_table *table)
{
    size_t unused = 0, kept = 0;
    vector_for_each(module, &table->modules)
        unused += !(*module)->users;
    vector_for_each(module, &table->modules) {
        if (!(*module)->users && unused-- > UNUSED_MODULE_LIMIT)
            module_destroy(*module);
        else
            table->modules.data[kept++] = *module;
    }
    table->modules.size = kept;
}

void module_table_drop_idle(struct module_table *table)
{
    size_t kept = 0;
    cleanup(map_deinit) struct map compilers = {0};
    vector_for_each(entry, &table->modules) {
        struct module *module = *entry;
        if (!module->users && !module->capture_id) {
            module_destroy(module);
            continue;
        }
        if (module->is_anonymous)
            map_put(&compilers, strtoull(module->path + strlen("[jit:"), NULL, 10), true);
        table->modules.data[kept++] = module;
    }
    table->modules.size = kept;
    jit_table_drop_ended(&table->jit, &compilers);
}

/* The path is the target's choice, so nothing is opened for reading until it is known to be right.
 */
static int open_if_same(int handle, uint64_t inode)
{
    struct stat status;
    auto_close int owned = handle;
    /* Devices are not compared: stat and the list of mappings disagree on btrfs and overlayfs. */
    if (handle < 0 || fstat(handle, &status) < 0 || status.st_ino != inode)
        return -1;
    return file_open_handle(take_fd(&owned));
}

/* Where stat gives another device than the list of mappings does. */
static bool has_two_devices(int handle)
{
    const unsigned bcachefs = 0xca451a4e;
    struct statfs volume = {0};
    fstatfs(handle, &volume);
    unsigned type = (unsigned)volume.f_type;
    return type == BTRFS_SUPER_MAGIC || type == OVERLAYFS_SUPER_MAGIC || type == bcachefs;
}

/*
 * A handle of the mapped file, if pyweft's own root has it at `path`. The inode alone would not do:
 * a target with a file system of its own chooses both that and the path.
 */
static int find_outside(const char *path, uint64_t device, uint64_t inode)
{
    struct stat status;
    auto_close int handle = open(path, O_PATH | O_CLOEXEC);
    bool is_same = handle >= 0 && fstat(handle, &status) == 0 && status.st_ino == inode &&
                   (status.st_dev == device || has_two_devices(handle));
    return is_same ? take_fd(&handle) : -1;
}

struct root module_table_root(struct module_table *table, pid_t pid)
{
    struct root root = root_of_process(pid);
    if (!root.is_foreign || root_is_lost(root))
        return root;
    vector_for_each(held, &table->roots) {
        if (root_equal(*held, root)) {
            root_deinit(&root);
            return *held;
        }
    }
    if (table->holds_no_roots || table->roots.size == ROOT_LIMIT) {
        root_deinit(&root);
        return ROOT_LOST;
    }
    vector_push(&table->roots, root);
    return root;
}

static bool leads_to(struct root root, const char *path, const struct module *module)
{
    struct stat status;
    auto_close int handle = root_find(root, path);
    return handle >= 0 && fstat(handle, &status) == 0 && status.st_ino == module->inode;
}

void module_set_root(struct module *module, struct root root)
{
    const char *inner = root_inner_path(root, module->path);
    if (root.is_foreign && !leads_to(root, inner, module)) {
        auto_close int outside = find_outside(module->path, module->device, module->inode);
        bool is_inner_already = leads_to(root, module->path, module); /* as perf events have it */
        if (outside >= 0 && !is_inner_already) /* mapped before a chroot, or by a brief process */
            root = (struct root){0};
        if (outside >= 0 || is_inner_already)
            inner = module->path;
    }
    module->root = root;
    module->outer_size = (size_t)(inner - module->path);
}

static int open_proc_link(pid_t pid, const char *name)
{
    auto_free char *path = xasprintf("/proc/%d/%s", pid, name);
    return open(path, O_PATH | O_CLOEXEC);
}

static int open_mapped_file(pid_t pid, const struct map_line *line)
{
    /* Reaches deleted files, but needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
    auto_free char *mapped = xasprintf("map_files/%" PRIx64 "-%" PRIx64, line->start, line->end);
    int fd = open_if_same(open_proc_link(pid, mapped), line->inode);
    if (fd >= 0)
        return fd;
    cleanup(root_deinit) struct root root = root_of_process(pid);
    const char *inner = root_inner_path(root, line->path);
    fd = open_if_same(root_find(root, inner), line->inode);
    if (fd < 0 && inner != line->path)
        fd = open_if_same(root_find(root, line->path), line->inode);
    if (fd < 0)
        fd = open_if_same(open_proc_link(pid, "exe"), line->inode);
    if (fd < 0) /* the process is gone, or has changed its root since */
        fd = file_open_handle(find_outside(line->path, line->device, line->inode));
    return fd;
}

/* The loaded part of a file has its unwind tables, though no section headers and so no names. */
static struct error *open_from_memory(struct module *module, pid_t pid)
{
    cleanup(maps_deinit) struct maps maps = {0};
    cleanup(buffer_deinit) struct buffer image = {0};
    maps_read(pid, &maps);
    vector_for_each(line, &maps.lines) {
        uint64_t end = line->offset + (line->end - line->start);
        if (line->inode != module->inode || line->device != module->device ||
            line->offset > MEMORY_IMAGE_LIMIT || end > MEMORY_IMAGE_LIMIT || end <= image.size)
            continue;
        size_t known = image.size, start = MAX(known, line->offset);
        memset(buffer_extend(&image, end - known), 0, end - known);
        memory_read_sparse(memory_of(pid), line->start + (start - line->offset), image.data + start,
                           end - start);
    }
    if (image.size < sizeof(Elf64_Ehdr))
        return error_new("cannot open %s", module->path);
    Elf64_Ehdr *header = (Elf64_Ehdr *)image.data;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return elf_file_open_image(image.data, image.size, module->path, &module->file);
}

static struct error *open_file(struct module *module, pid_t pid, const struct map_line *line)
{
    struct stat status;
    int fd = open_mapped_file(pid, line);
    if (fd < 0)
        return open_from_memory(module, pid);
    if (fstat(fd, &status) == 0)
        module->modified = status.st_mtim;
    return elf_file_open(fd, module->path, &module->file);
}

/* Every 64-bit process has the same one, so pyweft's own will do. Its section headers come last. */
static struct error *open_vdso(struct module *module)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */
    if (!header)
        return error_new("there is no vDSO");
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_open_image(header, size, module->path, &module->file);
}

bool module_is_current(const struct module *module)
{
    struct stat status;
    if (!module->file.elf)
        return module->users >
               0; /* otherwise try again: the last process may have been too brief */
    return module->file.fd < 0 || (fstat(module->file.fd, &status) == 0 &&
                                   status.st_mtim.tv_sec == module->modified.tv_sec &&
                                   status.st_mtim.tv_nsec == module->modified.tv_nsec);
}

static char *module_path(pid_t pid, const struct map_line *line)
{
    if (!line->inode)
        return strcmp(line->path, "[vdso]") == 0 ? xstrdup(line->path) : xasprintf("[jit:%d]", pid);
    char *path = xstrdup(line->path);
    if (ends_with(path, MAPS_DELETED))
        path[strlen(path) - strlen(MAPS_DELETED)] = '\0';
    return path;
}

struct module *module_table_add(struct module_table *table, const char *path)
{
    struct module *module = xcalloc(1, sizeof *module);
    module->path = xstrdup(path);
    vector_push(&table->modules, module);
    return module;
}

struct module *module_table_get(struct module_table *table, pid_t pid, const struct map_line *line)
{
    auto_free char *path = module_path(pid, line);
    if (!line->inode && starts_with(path, "[jit:") && strcmp(line->path, "[vsyscall]") != 0)
        jit_table_note_code(&table->jit, pid);
    else if (is_jitdump_path(path))
        jit_table_add_dump(&table->jit, pid, open_mapped_file(pid, line), path, line->inode);
    for (size_t i = table->modules.size; i-- > 0;) {
        struct module *known = table->modules.data[i];
        if (known->inode == line->inode &&
            (line->inode ? known->device == line->device : strcmp(known->path, path) == 0) &&
            module_is_current(known)) {
            if (root_is_lost(known->root) && !known->users)
                module_set_root(known, module_table_root(table, pid));
            return known;
        }
    }

    drop_oldest_unused(table);
    struct module *module = module_table_add(table, path);
    module->device = line->device;
    module->inode = line->inode;
    module->is_anonymous = !line->inode && starts_with(path, "[jit:");
    if (module->is_anonymous)
        return module;

    if (line->inode)
        module_set_root(module, module_table_root(table, pid));
    struct error *error = line->inode ? open_file(module, pid, line) : open_vdso(module);
    if (error) {
        log_debug("%s", error->message);
        error_destroy(error);
        elf_file_deinit(&module->file);
    }
    return module;
}

struct error *module_table_open(struct module_table *table, int fd, const char *path,
                                struct module **module)
{
    struct stat status;
    *module = module_table_add(table, path);
    (*module)->inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
    return elf_file_open(fd, path, &(*module)->file);
}
