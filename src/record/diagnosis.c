#include "record/diagnosis.h"

#include <fcntl.h>
#include <libgen.h>

#include "abi/machine.h"
#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "cpython/interpreter.h"
#include "target/proc/procfs.h"

#define LIBRARY_PATH "/usr/local/lib:/usr/lib/" ARCH_TRIPLET ":/usr/lib64:/usr/lib"

void diagnosis_deinit(struct diagnosis *diagnosis)
{
    vector_for_each(finding, &diagnosis->findings)
        error_destroy(*finding);
    vector_deinit(&diagnosis->findings);
    module_table_deinit(&diagnosis->modules);
    free(diagnosis->path);
    free(diagnosis->interpreter);
    free(diagnosis->python_version);
}

static void add_finding(struct diagnosis *diagnosis, struct error *finding, const char *cure)
{
    vector_push(&diagnosis->findings, error_cure(finding, "%s", cure));
}

static void judge_module(struct diagnosis *diagnosis, const struct module *module)
{
    if (!module->inode)
        return;
    if (!module->file.elf) {
        add_finding(diagnosis, error_new("%s cannot be read, so stacks end there", module->path),
                    "run pyweft as root");
    } else if (!elf_file_segment(&module->file, PT_GNU_EH_FRAME)) {
        add_finding(diagnosis,
                    error_new("%s has no unwind tables, so stacks may end there", module->path),
                    "build it with -fasynchronous-unwind-tables");
    }
}

static void judge_interpreter(struct diagnosis *diagnosis, struct module *module)
{
    const struct python_binary *binary = python_binary_of(module);
    diagnosis->interpreter = xstrdup(module->path);
    diagnosis->python_version = xstrdup(binary->version);
    diagnosis->supported = !binary->why_unreadable;
    if (binary->why_unreadable) {
        add_finding(diagnosis,
                    error_new("only native frames will show: %s", binary->why_unreadable),
                    "use a supported CPython, or a newer pyweft");
    }
}

struct error *diagnose_process(pid_t id, struct diagnosis *diagnosis)
{
    struct process_status status;
    *diagnosis = (struct diagnosis){0};
    TRY(procfs_check());
    TRY(procfs_check_target(id, &status));
    diagnosis->pid = status.pid;

    cleanup(address_space_deinit) struct address_space space = {0};
    struct interpreter interpreter = {0};
    id = live_thread(id);
    address_space_refresh(&space, &diagnosis->modules, status.pid, id);
    if (interpreter_find(&interpreter, &space, memory_of(id)))
        judge_interpreter(diagnosis, interpreter.module);
    vector_for_each(module, &diagnosis->modules.modules)
        judge_module(diagnosis, *module);
    if (status.tracer) {
        add_finding(diagnosis,
                    error_new("process %d traces it, so ptrace cannot attach", status.tracer),
                    "detach that tracer, or use --nonblocking, or BPF as root");
    }
    return NULL;
}

/* The first readable `name` in a list of directories; $ORIGIN there stands for `origin`. */
static char *search(const char *directories, const char *origin, const char *name)
{
    auto_free char *copy = xstrdup(directories ? directories : "");
    for (char *rest = copy, *directory; (directory = strsep(&rest, ":"));) {
        size_t skip = starts_with(directory, "$ORIGIN")     ? strlen("$ORIGIN")
                      : starts_with(directory, "${ORIGIN}") ? strlen("${ORIGIN}")
                                                            : 0;
        char *path = xasprintf("%s%s/%s", skip ? origin : "", directory + skip, name);
        if (*directory && access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

/* The first string of that kind in the dynamic section that starts with `prefix`, or NULL. */
static const char *dynamic_string(const struct elf_file *file, int64_t tag, const char *prefix)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Scn *section = elf_file_section(file, ".dynamic", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *text =
            entry.d_tag == tag ? elf_strptr(file->elf, header.sh_link, entry.d_un.d_val) : NULL;
        if (text && starts_with(text, prefix))
            return text;
    }
    return NULL;
}

/* Looks where the loader would, but for its cache. Nothing is run. */
static char *find_libpython(const struct module *program, const char *name)
{
    auto_free char *real = realpath(program->path, NULL);
    const char *origin = real ? dirname(real) : ".";
    const char *places[] = {dynamic_string(&program->file, DT_RPATH, ""), getenv("LD_LIBRARY_PATH"),
                            dynamic_string(&program->file, DT_RUNPATH, ""), LIBRARY_PATH};
    char *path = NULL;
    for (size_t i = 0; !path && i < ARRAY_SIZE(places); i++)
        path = search(places[i], origin, name);
    return path;
}

static struct error *open_module(struct diagnosis *diagnosis, const char *path,
                                 struct module **module)
{
    int fd = file_open_regular(path);
    if (fd < 0 && errno == EINVAL)
        return error_cure(error_new("%s is not an ELF file", path), "name a program or a library");
    if (fd < 0)
        return error_cure(error_errno(errno, "cannot read %s", path),
                          "name a program or a library");
    struct error *error = module_table_open(&diagnosis->modules, fd, path, module);
    if (error)
        return error_cure(error,
                          "name the interpreter itself, not a script or a shim, or use -p PID");
    judge_module(diagnosis, *module);
    if (python_binary_of(*module)->is_interpreter)
        judge_interpreter(diagnosis, *module);
    return NULL;
}

struct error *diagnose_file(const char *path, struct diagnosis *diagnosis)
{
    *diagnosis = (struct diagnosis){0};
    if (!strchr(path, '/') && access(path, F_OK) < 0)
        diagnosis->path = search(getenv("PATH"), "", path);
    if (!diagnosis->path)
        diagnosis->path = xstrdup(path);
    struct module *module = NULL;
    struct error *error = open_module(diagnosis, diagnosis->path, &module);
    if (error || !module)
        return error;

    const char *needed = dynamic_string(&module->file, DT_NEEDED, "libpython");
    if (diagnosis->interpreter || !needed)
        return NULL;
    auto_free char *library = find_libpython(module, needed);
    if (library)
        return open_module(diagnosis, library, &module);
    add_finding(diagnosis, error_new("it needs %s, which was not found", needed),
                "name that library, or use -p on a running process");
    return NULL;
}
