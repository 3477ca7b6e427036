#include "record/symbols.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>

#include "base/log.h"
#include "target/jit/gdb_jit.h"

struct held_file held_file_of(const struct module *module)
{
    const struct elf_file *file = &module->file;
    return (struct held_file){file->fd,
                              {file->image, file->image ? file->size : 0},
                              module_inner_path(module),
                              module->root};
}

static void find_jit_files(struct jit_table *table, const struct module *module, held_files *files)
{
    struct str registered = gdb_jit_map(module);
    if (registered.size)
        vector_push(files, (struct held_file){.fd = -1, .image = registered, .path = module->path});
    pid_t pid = (pid_t)strtol(module->path + strlen("[jit:"), NULL, 10);
    const struct jit_process *process = jit_table_finish(table, pid);
    for (size_t i = 0; process && i < process->files.size; i++) {
        const struct jit_file *file = &process->files.data[i];
        vector_push(files, (struct held_file){.fd = file->fd, .path = file->path});
    }
}

void find_held_modules(void *context, module_id id, held_files *files)
{
    struct module_table *table = context;
    vector_for_each(entry, &table->modules) {
        const struct module *module = *entry;
        if (module->capture_id != id || files->size)
            continue;
        if (module->is_anonymous)
            find_jit_files(&table->jit, module, files);
        else if (module->file.elf)
            vector_push(files, held_file_of(module));
    }
}

struct error *name_held_modules(struct module_table *modules, int fd, const char *path,
                                const struct naming_options *options)
{
    malloc_trim(0); /* the workers start with all that is resident here */
    struct naming_options with_files = *options;
    with_files.find_held = find_held_modules;
    with_files.context = modules;
    log_progress("reading symbols");
    struct error *error = naming_pass(fd, path, &with_files);
    log_progress_clear();
    return error;
}

struct error *recording_add_symbols(struct recording *recording,
                                    const struct naming_options *options)
{
    int fd = recording->output->fd;
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR)
        return NULL;
    return name_held_modules(&recording->registry.modules, fd, recording->output->path, options);
}
