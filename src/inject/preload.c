#include "inject/preload.h"

#include <assert.h>

#include "abi/trace/trace_ring.h"
#include "base/cleanup.h"
#include "base/files/file.h"

static const char unprivileged[] =
    "use a plain copy of it, or put pyweft after it, as in 'sudo pyweft trace'";
static const struct {
    const char *cause, *cure;
} reasons[] = {
    [OBSTACLE_STATIC] = {"is statically linked, so it cannot load the agent",
                         "link it dynamically, or sample it with 'pyweft record'"},
    [OBSTACLE_OTHER_LIBC] = {"runs on musl or another C library, and the agent needs glibc",
                             "sample it with 'pyweft record'"},
    [OBSTACLE_OTHER_MACHINE] = {"is not an " ARCH_NAME " program", "trace a 64-bit build of it"},
    [OBSTACLE_SETUID] = {"is setuid, so the loader refuses the agent", unprivileged},
    [OBSTACLE_SETGID] = {"is setgid, so the loader refuses the agent", unprivileged},
    [OBSTACLE_CAPABILITIES] = {"has file capabilities, so the loader refuses the agent",
                               unprivileged},
};

const char *preload_obstacle_text(enum load_obstacle obstacle)
{
    return reasons[obstacle].cause;
}

struct error *preload_check_program(const char *program)
{
    char path[PATH_MAX];
    find_program(program, path);
    enum load_obstacle obstacle = program_obstacle(path);
    if (obstacle > OBSTACLE_NO_FILE)
        return error_cure(error_new("cannot trace %s: it %s", path, reasons[obstacle].cause), "%s",
                          reasons[obstacle].cure);
    return NULL;
}

/* Beside the command in a build tree, and under lib/ in an installed one, wherever that is. */
struct error *preload_find_library(const char *name, char **path)
{
    static const char *const places[] = {"", "/../lib/pyweft"};
    auto_free char *directory = realpath("/proc/self/exe", NULL);
    if (!directory)
        return error_errno(errno, "cannot find pyweft's own file");
    *strrchr(directory, '/') = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        auto_free char *candidate = xasprintf("%s%s/%s", directory, places[i], name);
        if (access(candidate, R_OK) == 0 && (*path = realpath(candidate, NULL)))
            return NULL;
    }
    return error_cure(
        error_new("cannot find %s in %s or %s%s", name, directory, directory, places[1]),
        "install it along with the command, as 'make install' does");
}

struct error *preloaded_library_init(struct preloaded_library *library, const char *name)
{
    *library = (struct preloaded_library){0};
    TRY(preload_find_library(name, &library->path));
    assert(library->path);
    if (!strpbrk(library->path, " :$")) {
        library->entry = xstrdup(library->path);
        return NULL;
    }
    library->fd = open(library->path, O_RDONLY | O_CLOEXEC);
    if (library->fd < 0)
        return error_errno(errno, "cannot open %s", library->path);
    library->entry = xasprintf("/proc/%d/fd/%d", getpid(), library->fd);
    return NULL;
}

void preloaded_library_deinit(struct preloaded_library *library)
{
    free(library->path);
    free(library->entry);
    if (library->fd > 0)
        close(library->fd);
}

char *preload_list_with(const char *entry)
{
    /* Last, since a sanitizer's library insists on being first. */
    const char *others = getenv("LD_PRELOAD");
    return xasprintf("LD_PRELOAD=%s%s%s", others ? others : "", others && *others ? ":" : "",
                     entry);
}

struct error *preload_init(struct preload *preload, const char *address)
{
    *preload = (struct preload){0};
    TRY(preloaded_library_init(&preload->agent, AGENT_NAME));
    for (char **entry = environ; *entry; entry++) {
        if (!starts_with(*entry, "LD_PRELOAD=") && !starts_with(*entry, TRACE_VARIABLE "="))
            vector_push(&preload->environment, xstrdup(*entry));
    }
    vector_push(&preload->environment, preload_list_with(preload->agent.entry));
    vector_push(&preload->environment, xasprintf(TRACE_VARIABLE "=%s", address));
    vector_push(&preload->environment, NULL);
    return NULL;
}

void preload_deinit(struct preload *preload)
{
    vector_for_each(entry, &preload->environment)
        free(*entry);
    vector_deinit(&preload->environment);
    preloaded_library_deinit(&preload->agent);
}
